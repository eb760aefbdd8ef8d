//! A digest of a set of objects that does not depend on their order, files or formatting.

use std::io;

use ring::digest::{Context, SHA256};
use serde_json::Value;

#[derive(Default)]
pub struct Digest {
    hashes: Vec<Vec<u8>>,
}

impl Digest {
    /// Returns the size of the object as JSON.
    pub fn add(&mut self, object: &Value) -> usize {
        let mut sink = Sink {
            context: Context::new(&SHA256),
            bytes: 0,
        };
        // A `Value` keeps its keys sorted, and writing it to a `Sink` cannot fail.
        let _ = serde_json::to_writer(io::BufWriter::new(&mut sink), object);
        self.hashes.push(sink.context.finish().as_ref().to_vec());
        sink.bytes
    }

    pub fn finish(mut self) -> String {
        self.hashes.sort();
        let hash = ring::digest::digest(&SHA256, &self.hashes.concat());
        let hex: String = hash
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        format!("sha256:{hex}")
    }
}

struct Sink {
    context: Context,
    bytes: usize,
}

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.context.update(bytes);
        self.bytes += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
