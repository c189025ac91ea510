//! Model strings, providers and their wire APIs.
