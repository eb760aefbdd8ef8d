//! Upgrades in order: after other operators, after a soak, and a few at a time.

mod gates;
mod line;
mod under_way;

pub(crate) use self::gates::{after_the_others, has_its_turn, soaked};
pub use self::line::Line;
pub(crate) use self::line::ready_marks;
pub use self::under_way::UnderWay;
