//! Shares work out among a few threads.

use std::sync::{LazyLock, Mutex};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// For fewer items, waking a thread costs more than it saves.
pub const WORTHWHILE: usize = 48;

/// Absent on one core, and where the system refuses threads.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let others = std::thread::available_parallelism().map_or(1, usize::from).min(4) - 1;
    (others > 0).then(|| ThreadPoolBuilder::new().num_threads(others).build().ok())?
});

pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().ok()?.next();
    on_each_thread(&|| std::iter::from_fn(next).for_each(|(item, result)| *result = Some(work(item))));
    drop(queue);
    results.into_iter().flatten().collect()
}

/// The caller's thread is one of them.
fn on_each_thread(drain: &(dyn Fn() + Sync)) {
    let Some(pool) = &*POOL else { return drain() };
    pool.in_place_scope(|scope| {
        scope.spawn_broadcast(|_, _| drain());
        drain();
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_item_is_done_once_and_keeps_its_place() {
        let doubled = super::map((0..10_000).collect(), |number: u32| number * 2);
        assert_eq!(doubled, (0..20_000).step_by(2).collect::<Vec<_>>());
    }
}
