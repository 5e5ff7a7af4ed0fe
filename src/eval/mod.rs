//! Asking a model every question, and what its answers add up to.
