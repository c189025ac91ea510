//! A panic ends one call or one session with an error, and never the host.

use std::any::Any;

pub fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
    format!("Internal error, which is a bug in Gitagent: {cause}")
}
