//! Bounds the memory that searches keep, for one session and for all that share a budget.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const MAX_SHARED_BYTES: usize = 256 << 20;

/// Its clones count together.
#[derive(Clone, Default)]
pub struct CacheBudget(Arc<AtomicUsize>);

/// What one cache has taken from a budget. It is given back on drop.
pub(super) struct Reservation {
    budget: CacheBudget,
    bytes: usize,
    limit: usize,
}

impl CacheBudget {
    /// Starts empty, and can grow to `limit`.
    pub(super) fn reservation(&self, limit: usize) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0, limit }
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns false, and takes nothing, if that would pass either limit.
    pub fn grow(&mut self, bytes: usize) -> bool {
        let add = |used: usize| Some(used + bytes).filter(|sum| *sum <= MAX_SHARED_BYTES);
        let fits = self.bytes + bytes <= self.limit
            && self.budget.0.fetch_update(Relaxed, Relaxed, add).is_ok();
        self.bytes += if fits { bytes } else { 0 };
        fits
    }

    pub fn shrink(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.budget.0.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_share_a_budget_until_one_is_dropped() {
        let budget = CacheBudget::default();
        let [mut first, mut second] = [(); 2].map(|()| budget.reservation(200 << 20));
        assert!(!first.grow(201 << 20));
        assert!(first.grow(200 << 20));
        assert!(!second.grow(57 << 20));
        assert!(second.grow(56 << 20));
        drop(first);
        assert!(second.grow(144 << 20));
    }
}
