//! Pure approval decisions.
