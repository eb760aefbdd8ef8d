//! What one policy means, and what it wants of the cluster.

pub mod template;
