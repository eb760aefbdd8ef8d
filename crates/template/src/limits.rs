//! What one field's templates may cost. `docs/templates.md` lists the same figures.

use std::time::Duration;

/// Bytes in a field that has templates.
pub const SOURCE: usize = 64 * 1024;
/// Bytes of output, and of what goes into or comes out of a function that works on text.
pub const TEXT: usize = 256 * 1024;
/// Bytes for all the values that a template holds at one time.
pub const MEMORY: usize = 64 * 1024 * 1024;
/// Open blocks, with each `else if` counted as one. The engine's parser recurses on these without a
/// limit.
pub const BLOCKS: usize = 40;
/// Open parentheses, likewise.
pub const PARENTHESES: usize = 16;
/// Levels of lists and maps in a value.
pub const VALUE_DEPTH: usize = 32;
/// Different look-ups; each costs the controller a watch.
pub const LOOKUPS: usize = 32;
/// Bytes of JSON that one look-up may find, without `managedFields`.
pub const LOOKUP_BYTES: usize = 4 << 20;
/// The same, for the look-ups of all policies together.
pub const ALL_LOOKUP_BYTES: usize = 32 << 20;
/// How deep the engine lets templates call templates.
pub const ENGINE_CALL_DEPTH: usize = 100;

const ITERATIONS: usize = 10_000;
pub const TIME: Duration = Duration::from_secs(1);

pub fn for_engine() -> gtmpl_ng::Limits {
    // Output and the size of values are measured by the session.
    gtmpl_ng::Limits::unlimited()
        .with_iterations(ITERATIONS)
        .with_total_iterations(ITERATIONS)
        .with_deadline(TIME)
}
