//! Watches, writes, status and leadership.
