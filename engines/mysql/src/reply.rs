//! Reads the server's replies to commands.

use mysql_common::constants::{CapabilityFlags, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{Column, CommonOkPacket, OkPacket, OkPacketDeserializer, StmtPacket};
use sqlmoat_contract::{Call, Result};

use crate::fault::{Answer, Fault, garbled};
use crate::wire::Wire;

/// More than any statement has, and few enough to hold.
const MAX_COLUMNS_BYTES: usize = 16 << 20;

/// How the reply to a statement starts.
pub(crate) enum Start {
    Done(OkPacket<'static>),
    /// Rows follow, with these columns.
    Rows(Vec<Column>),
}

pub(crate) enum Next<'a> {
    Row(&'a [u8]),
    End(StatusFlags),
}

impl Wire {
    /// The reply to a command that gives no rows.
    pub(crate) fn done(&mut self, call: &Call) -> Result<Answer<OkPacket<'static>>> {
        match self.start(call)? {
            Ok(Start::Done(ok)) => Ok(Ok(ok)),
            Ok(Start::Rows(_)) => Err(garbled()),
            Err(fault) => Ok(Err(fault)),
        }
    }

    pub(crate) fn start(&mut self, call: &Call) -> Result<Answer<Start>> {
        let packet = self.packet(call)?;
        if let Some(fault) = Fault::parse(packet) {
            return Ok(Err(fault));
        }
        match packet.first() {
            Some(0) => {
                let flags = CapabilityFlags::CLIENT_PROTOCOL_41 | CapabilityFlags::CLIENT_SESSION_TRACK;
                let ok: OkPacketDeserializer<'_, CommonOkPacket> =
                    ParseBuf(packet).parse(flags).map_err(|_| garbled())?;
                Ok(Ok(Start::Done(ok.into_inner().into_owned())))
            }
            // 0xfb asks for a local file, which this client never offered.
            None | Some(0xfb) => Err(garbled()),
            Some(_) => Ok(self.columns(call)?.map(Start::Rows)),
        }
    }

    /// The reply to `COM_STMT_PREPARE`.
    pub(crate) fn prepared(&mut self, call: &Call) -> Result<Answer<StmtPacket>> {
        let packet = self.packet(call)?;
        if let Some(fault) = Fault::parse(packet) {
            return Ok(Err(fault));
        }
        let prepared: StmtPacket = ParseBuf(packet).parse(()).map_err(|_| garbled())?;
        for described in [prepared.num_params(), prepared.num_columns()] {
            if described > 0 {
                self.skip_rows(call)??;
            }
        }
        Ok(Ok(prepared))
    }

    pub(crate) fn next(&mut self, call: &Call) -> Result<Answer<Next<'_>>> {
        let packet = self.packet(call)?;
        Ok(match packet {
            [0xfe, _, _, low, high] => {
                Ok(Next::End(StatusFlags::from_bits_truncate(u16::from_le_bytes([*low, *high]))))
            }
            _ => match Fault::parse(packet) {
                Some(fault) => Err(fault),
                None => Ok(Next::Row(packet)),
            },
        })
    }

    pub(crate) fn skip_rows(&mut self, call: &Call) -> Result<Answer<()>> {
        loop {
            match self.next(call)? {
                Ok(Next::Row(_)) => call.check()?,
                Ok(Next::End(_)) => return Ok(Ok(())),
                Err(fault) => return Ok(Err(fault)),
            }
        }
    }

    /// The one value that a query of our own gives.
    pub(crate) fn text(&mut self, call: &Call) -> Result<String> {
        let Start::Rows(_) = self.start(call)?? else { return Err(garbled()) };
        let Next::Row(row) = self.next(call)?? else { return Err(garbled()) };
        let text = String::from_utf8_lossy(ParseBuf(row).checked_eat_lenenc_str().ok_or_else(garbled)?).into_owned();
        self.skip_rows(call)??;
        Ok(text)
    }

    fn columns(&mut self, call: &Call) -> Result<Answer<Vec<Column>>> {
        let mut columns = Vec::new();
        let mut bytes = 0;
        while bytes < MAX_COLUMNS_BYTES {
            match self.next(call)? {
                Ok(Next::Row(packet)) => {
                    bytes += packet.len();
                    columns.push(ParseBuf(packet).parse(()).map_err(|_| garbled())?);
                }
                Ok(Next::End(_)) => return Ok(Ok(columns)),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        Err(garbled())
    }
}
