//! Flight's raw calls to one server, with the operator's headers and the current token.

use std::sync::{Arc, Mutex, PoisonError};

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
use sqlmoat_contract::types::Error;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Channel;
use tonic::{Code, Request, Response};

use crate::fault::{Fault, Outcome, with_causes};
use crate::{Address, Settings, tls};

const MAX_MESSAGE_BYTES: usize = 128 << 20;
const REUSE_CONNECTION: &str = "arrow-flight-reuse-connection:";

#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) settings: Arc<Settings>,
    channel: Channel,
    authorization: Arc<Mutex<Option<AsciiMetadataValue>>>,
}

impl Link {
    pub(crate) async fn dial(settings: Arc<Settings>) -> Result<Self, Error> {
        Ok(Self { channel: dial(&settings.address, &settings).await?, settings, authorization: Arc::default() })
    }

    pub(crate) fn authorize(&self, header: &str) -> Result<(), Error> {
        let mut value: AsciiMetadataValue =
            header.parse().map_err(|_| Error::Unavailable("the token is not one line of ASCII".into()))?;
        value.set_sensitive(true);
        *self.authorization.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
        Ok(())
    }

    /// If the server gives no token, or has no handshake, the password goes with each call.
    pub(crate) async fn handshake(&self, username: &str, password: &str) -> Outcome<()> {
        self.authorize(&format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))?;
        let greeting = futures::stream::iter([HandshakeRequest::default()]);
        let mut replies = match self.client().handshake(self.request(greeting)).await {
            Err(status) if status.code() == Code::Unimplemented => return Ok(()),
            response => self.adopt(response?),
        };
        while replies.message().await?.is_some() {}
        Ok(())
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
        let data = client(channel).do_get(self.request(endpoint.ticket.unwrap_or_default())).await?.into_inner();
        Ok(FlightRecordBatchStream::new_from_flight_data(data.map_err(Into::into)))
    }

    /// Sends a command with perhaps one batch, and returns what the first reply says.
    pub(crate) async fn put(
        &self,
        command: &impl ProstMessageExt,
        batch: Option<&RecordBatch>,
    ) -> Outcome<Option<Bytes>> {
        let mut messages = batch
            .map_or(Ok(vec![FlightData::default()]), |batch| batches_to_flight_data(batch.schema_ref(), [batch]))?;
        messages[0].flight_descriptor = Some(descriptor(command));
        let replies = self.adopt(self.client().do_put(self.request(futures::stream::iter(messages))).await?);
        Ok(first_of(replies).await?.map(|reply| reply.app_metadata))
    }

    pub(crate) async fn action(&self, name: &str, body: Vec<u8>) -> Outcome<Option<Bytes>> {
        let replies = self.adopt(self.client().do_action(self.request(Action::new(name, body))).await?);
        Ok(first_of(replies).await?.map(|reply| reply.body))
    }

    fn client(&self) -> FlightServiceClient<Channel> {
        client(self.channel.clone())
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        for (name, value) in &self.settings.headers {
            request.metadata_mut().insert(name, value.clone());
        }
        if let Some(value) = self.authorization.lock().unwrap_or_else(PoisonError::into_inner).clone() {
            request.metadata_mut().insert("authorization", value);
        }
        request
    }

    /// Any reply may bring the token to use from then on.
    fn adopt<T>(&self, response: Response<T>) -> T {
        let token = response.metadata().get("authorization").and_then(|value| value.to_str().ok());
        let _ = token.filter(|token| token.starts_with("Bearer ")).map(|token| self.authorize(token));
        response.into_inner()
    }
}

async fn dial(address: &Address, settings: &Settings) -> Result<Channel, Error> {
    let unreachable = |error| Error::Unavailable(format!("the server cannot be reached ({})", with_causes(&error)));
    tls::dial(address, &settings.tls).await.map_err(unreachable)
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

/// Reads to the end, since an error can follow the first reply.
async fn first_of<T>(mut replies: tonic::Streaming<T>) -> Outcome<Option<T>> {
    let first = replies.message().await?;
    while replies.message().await?.is_some() {}
    Ok(first)
}
