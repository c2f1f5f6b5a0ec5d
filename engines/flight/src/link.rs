//! Flight's raw calls to one server, with the operator's headers and the current token and cookies.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use arrow_array::RecordBatch;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::sql::{Any, ProstMessageExt};
use arrow_flight::utils::batches_to_flight_data;
use arrow_flight::{Action, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, HandshakeRequest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::TryStreamExt;
use prost::Message;
use prost::bytes::Bytes;
use sqlmoat_contract::locked;
use sqlmoat_contract::types::Error;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::transport::Channel;
use tonic::{Code, Request, Response};

use crate::cookies::Cookies;
use crate::fault::{Fault, Outcome, with_causes};
use crate::pool::{Unclosed, say_farewell};
use crate::{Address, Settings, tls};

const MAX_MESSAGE_BYTES: usize = 128 << 20;
const REUSE_CONNECTION: &str = "arrow-flight-reuse-connection:";

#[derive(Clone)]
pub(crate) struct Link(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) settings: Arc<Settings>,
    channel: Channel,
    credentials: Mutex<Credentials>,
    /// Set once the server is known to be GizmoSQL, which keeps a session until it is closed.
    pub(crate) session: OnceLock<Unclosed>,
}

#[derive(Default)]
struct Credentials {
    authorization: Option<AsciiMetadataValue>,
    cookies: Cookies,
}

impl Deref for Link {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// The close must be the last call, since any later one would silently open another session.
impl Drop for Shared {
    fn drop(&mut self) {
        let Some(unclosed) = self.session.take() else { return };
        let credentials = std::mem::take(&mut self.credentials);
        let settings = self.settings.clone();
        let channel = self.channel.clone();
        let last = Link(Arc::new(Self { settings, channel, credentials, session: OnceLock::new() }));
        say_farewell(async move {
            let _unclosed = unclosed;
            let _ = last.action("CloseSession", Vec::new()).await;
        });
    }
}

impl Link {
    pub(crate) async fn dial(settings: Arc<Settings>) -> Result<Self, Error> {
        let channel = dial(&settings.address, &settings).await?;
        Ok(Self(Arc::new(Shared { settings, channel, credentials: Mutex::default(), session: OnceLock::new() })))
    }

    fn credentials(&self) -> MutexGuard<'_, Credentials> {
        locked(&self.credentials)
    }

    pub(crate) fn authorize(&self, header: &str) -> Result<(), Error> {
        let mut value: AsciiMetadataValue =
            header.parse().map_err(|_| Error::Unavailable("the token is not one line of ASCII".into()))?;
        value.set_sensitive(true);
        self.credentials().authorization = Some(value);
        Ok(())
    }

    /// If the server gives no token, or has no handshake, the password goes with each call.
    pub(crate) async fn handshake(&self, username: &str, password: &str) -> Outcome<()> {
        self.authorize(&format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))?;
        let greeting = futures::stream::iter([HandshakeRequest::default()]);
        match self.client().handshake(self.request(greeting)).await {
            Err(status) if status.code() == Code::Unimplemented => Ok(()),
            response => self.first_of(response?).await.map(drop),
        }
    }

    pub(crate) async fn flight_info(&self, command: &impl ProstMessageExt) -> Outcome<FlightInfo> {
        Ok(self.adopt(self.client().get_flight_info(self.request(descriptor(command))).await?))
    }

    /// Dials no address but those that the operator configured.
    pub(crate) async fn fetch(&self, endpoint: FlightEndpoint) -> Outcome<FlightRecordBatchStream> {
        let named: Vec<_> = endpoint
            .location
            .iter()
            .map(|location| (location.uri.as_str(), Address::parse(&location.uri).ok()))
            .collect();
        let is_here = |(uri, address): &(&str, Option<Address>)| {
            uri.is_empty() || uri.starts_with(REUSE_CONNECTION) || address.as_ref() == Some(&self.settings.address)
        };
        let listed = named
            .iter()
            .filter_map(|(_, address)| address.as_ref())
            .find(|address| self.settings.locations.contains(address));
        let channel = match listed {
            _ if named.is_empty() || named.iter().any(is_here) => self.channel.clone(),
            Some(address) => dial(address, &self.settings).await?,
            None => {
                let reason =
                    format!("the result is at {}, which the operator has not listed under locations", named[0].0);
                return Err(Error::NotGranted(reason).into());
            }
        };
        let data = self.adopt(client(channel).do_get(self.request(endpoint.ticket.unwrap_or_default())).await?);
        Ok(FlightRecordBatchStream::new_from_flight_data(data.map_err(Into::into)))
    }

    /// Sends a command with perhaps one batch, and returns what the first reply says.
    pub(crate) async fn put(
        &self,
        command: &impl ProstMessageExt,
        batch: Option<&RecordBatch>,
    ) -> Outcome<Option<Bytes>> {
        let mut messages = match batch {
            Some(batch) => batches_to_flight_data(batch.schema_ref(), [batch])?,
            None => vec![FlightData::default()],
        };
        messages[0].flight_descriptor = Some(descriptor(command));
        let replies = self.client().do_put(self.request(futures::stream::iter(messages))).await?;
        Ok(self.first_of(replies).await?.map(|reply| reply.app_metadata))
    }

    pub(crate) async fn action(&self, name: &str, body: Vec<u8>) -> Outcome<Option<Bytes>> {
        let replies = self.client().do_action(self.request(Action::new(name, body))).await?;
        Ok(self.first_of(replies).await?.map(|reply| reply.body))
    }

    fn client(&self) -> FlightServiceClient<Channel> {
        client(self.channel.clone())
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        for (name, value) in &self.settings.headers {
            request.metadata_mut().insert(name, value.clone());
        }
        let mut credentials = self.credentials();
        if let Some(value) = credentials.authorization.clone() {
            request.metadata_mut().insert("authorization", value);
        }
        if let Some(value) = credentials.cookies.header().and_then(|cookies| cookies.parse().ok()) {
            request.metadata_mut().append("cookie", value);
        }
        request
    }

    fn adopt<T>(&self, response: Response<T>) -> T {
        self.learn(response.metadata());
        response.into_inner()
    }

    /// Any reply may bring cookies, or the token to use from then on.
    fn learn(&self, headers: &MetadataMap) {
        let texts = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        if let Some(token) = texts("authorization").find(|token| token.starts_with("Bearer ")) {
            let _ = self.authorize(token);
        }
        for cookie in texts("set-cookie") {
            self.credentials().cookies.set(cookie);
        }
    }

    /// Reads to the end, since an error can follow the first reply. So can the token, from arrow-go's servers.
    async fn first_of<T>(&self, response: Response<tonic::Streaming<T>>) -> Outcome<Option<T>> {
        let mut replies = self.adopt(response);
        let first = replies.message().await?;
        while replies.message().await?.is_some() {}
        replies.trailers().await?.inspect(|trailers| self.learn(trailers));
        Ok(first)
    }
}

async fn dial(address: &Address, settings: &Settings) -> Result<Channel, Error> {
    tls::dial(address, &settings.tls).await.map_err(|error| {
        let cause = with_causes(&error);
        let remedies = &settings.remedies;
        let advice = if cause.contains("invalid peer certificate") {
            format!(". If this is the right server, the operator can {}", remedies.trust)
        } else if cause.contains("corrupt message") || cause.contains("handshake eof") {
            format!(". If the server has no TLS, the operator must {}", remedies.plaintext)
        } else {
            String::new()
        };
        Error::Unavailable(format!("the server cannot be reached ({cause}){advice}"))
    })
}

fn client(channel: Channel) -> FlightServiceClient<Channel> {
    FlightServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

fn descriptor(command: &impl ProstMessageExt) -> FlightDescriptor {
    FlightDescriptor::new_cmd(packed(command))
}

pub(crate) fn packed(message: &impl ProstMessageExt) -> Vec<u8> {
    message.as_any().encode_to_vec()
}

pub(crate) fn unpacked<M: ProstMessageExt>(bytes: Option<Bytes>) -> Outcome<M> {
    let message = bytes.and_then(|bytes| Any::decode(bytes).ok()?.unpack().ok()?);
    message.ok_or_else(|| Fault::Unsupported("its answer was not of the kind asked for".into()))
}
