//! Reads the fields of one message, and never past its end.

use sqlmoat_contract::Result;

use super::unexpected;

/// What is left of a message.
pub(crate) struct Body<'a>(pub(crate) &'a [u8]);

impl<'a> Body<'a> {
    pub(crate) fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(unexpected)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| unexpected())
    }

    /// How many of something follow.
    pub(crate) fn count(&mut self) -> Result<usize> {
        Ok(u16::from_be_bytes(self.array()?).into())
    }

    pub(crate) fn number(&mut self) -> Result<u32> {
        Ok(u32::from_be_bytes(self.array()?))
    }

    /// Text that ends in a zero byte. Before a sign-in it is in the server's own encoding.
    pub(crate) fn text(&mut self) -> Result<String> {
        let length = self.0.iter().position(|byte| *byte == 0).ok_or_else(unexpected)?;
        Ok(String::from_utf8_lossy(&self.bytes(length + 1)?[..length]).into())
    }

    /// A value of a row. None is NULL.
    pub(crate) fn cell(&mut self) -> Result<Option<&'a [u8]>> {
        match self.number()? {
            u32::MAX => Ok(None),
            length => self.bytes(length as usize).map(Some),
        }
    }
}
