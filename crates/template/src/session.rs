//! The state of one rendering. The engine takes plain `fn` pointers, so they reach it through the
//! thread.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use crate::limits;
use crate::query::{Lookups, Objects, Query, Secrets};

thread_local! {
    static CURRENT: RefCell<Option<Session>> = const { RefCell::new(None) };
}

pub struct Session {
    pub lookups: Arc<dyn Lookups>,
    pub secrets: Secrets,
    pub largest_value: usize,
    /// Each look-up is asked once, so a template sees one state of an object.
    pub answers: BTreeMap<Query, Objects>,
    pub output: Vec<u8>,
    /// Where in the output the string being rendered begins.
    pub string_start: usize,
    pub read_secret: bool,
    pub pending: bool,
    pub lookup_failed: bool,
}

impl Session {
    pub fn new(lookups: Arc<dyn Lookups>, secrets: Secrets, largest_value: usize) -> Self {
        Self {
            lookups,
            secrets,
            largest_value,
            answers: BTreeMap::new(),
            output: Vec::new(),
            string_start: 0,
            read_secret: false,
            pending: false,
            lookup_failed: false,
        }
    }

    /// Makes this the thread's session while `work` runs, which must not unwind.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> (T, Self) {
        let outer = CURRENT.replace(Some(self));
        let result = work();
        (
            result,
            CURRENT
                .replace(outer)
                .expect("only this function takes the session away"),
        )
    }

    /// Adds to the output, within its limit.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), String> {
        if self.output.len() + bytes.len() > limits::TEXT {
            return Err(format!(
                "the result is larger than {} KiB",
                limits::TEXT / 1024
            ));
        }
        self.output.extend(bytes);
        Ok(())
    }
}

/// Uses the thread's session.
pub fn with<T>(work: impl FnOnce(&mut Session) -> Result<T, String>) -> Result<T, String> {
    CURRENT
        .with_borrow_mut(|session| work(session.as_mut().ok_or("no template is being rendered")?))
}

/// Fails if a value that takes this much memory is too large for the template being rendered.
pub fn require_room(memory: usize) -> Result<(), String> {
    let largest = with(|session| Ok(session.largest_value))?;
    if memory > largest {
        let room = largest / 1024;
        return Err(format!(
            "the result takes more than the {room} KiB that this template has for it"
        ));
    }
    Ok(())
}

/// Writes to the output of the thread's session.
pub struct Output;

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        with(|session| session.write(bytes))
            .map(|()| bytes.len())
            .map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
