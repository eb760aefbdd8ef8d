//! The metrics and probe endpoints. They only read.

mod gauges;
mod probes;
mod serve;

pub(crate) use self::gauges::Scraper;
pub(crate) use self::probes::Probes;
pub(crate) use self::serve::serve;
