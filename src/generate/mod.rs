//! Making records: synthetic scenes, pairs, descriptions and cycles.
