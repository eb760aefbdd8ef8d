//! Bounds what rules expand to.

use crate::{error::Error, limits};

/// How many single permissions and webhook rules a bundle has used up.
#[derive(Default)]
pub struct Budget {
    used: usize,
}

impl Budget {
    /// Pays for every combination of lists of these lengths, before they are made, and returns how
    /// many there are.
    pub fn spend(&mut self, lengths: &[usize]) -> Result<usize, Error> {
        let count = lengths.iter().copied().fold(1, usize::saturating_mul);
        self.used = self.used.saturating_add(count);
        if self.used > limits::COMBINATIONS {
            return Err(Error::TooManyCombinations);
        }
        Ok(count)
    }
}
