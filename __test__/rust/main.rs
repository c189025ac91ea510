//! The runtime's tests: one binary, since each extra one is another link.

mod model;
