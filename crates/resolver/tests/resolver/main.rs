//! The resolver's tests, in one program so that they link once.

mod checks;
mod history;
mod line;
mod model;
mod naive;
mod properties;
mod ranges;
mod recordings;
mod removals;
mod replanning;
mod rollout;
mod states;
mod verdicts;
mod windows;
mod world;
