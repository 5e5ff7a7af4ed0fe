//! Pages and terminal tables.
