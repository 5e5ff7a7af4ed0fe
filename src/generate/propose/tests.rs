//! The proposer, on a scripted model.
