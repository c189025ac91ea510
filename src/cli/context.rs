//! What the parts of the command that run sessions are given.

use tokio::sync::mpsc::UnboundedReceiver;

use super::screen::Screen;
use super::terminal::Signal;
use crate::session::Services;

pub(super) struct Context<'a> {
    pub screen: &'a Screen,
    pub services: Services,
    pub signals: UnboundedReceiver<Signal>,
}
