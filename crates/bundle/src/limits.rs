//! Bounds on a bundle, which is someone else's input.

/// All files of a bundle, decoded. The largest bundle that we know of has 6.5 MiB.
pub const BUNDLE_MIB: usize = 32;
/// One file, decoded.
pub const FILE_MIB: usize = 16;
/// How much of a file to read: one byte past the limit, so that a larger one is refused.
pub const FILE_READ_BYTES: u64 = ((FILE_MIB as u64) << 20) + 1;
pub const FILES: usize = 2_000;
/// The keys and list items of one file. Parsed, each can take 100 times the room of its text.
pub const FILE_ENTRIES: usize = 200_000;
/// Single permissions and webhook rules. A short rule can stand for millions of them.
pub const COMBINATIONS: usize = 100_000;
/// The versions of one CRD. In a v1beta1 CRD they can all share one large schema.
pub const CRD_VERSIONS: usize = 100;
/// A name, verb, resource or URL.
pub const WORD_BYTES: usize = 512;
/// The schema changes that a comparison lists. Further ones are only counted.
pub const SCHEMA_CHANGES: usize = 10_000;
