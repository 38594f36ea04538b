// The main thread sleeps in a method, and a second thread runs in a closure.
use std::sync::atomic::{AtomicU64, Ordering};

static COUNT: AtomicU64 = AtomicU64::new(0);

mod shop {
    pub struct Till;

    impl Till {
        #[inline(never)]
        pub fn wait(&self) {
            std::thread::sleep(std::time::Duration::from_secs(3600)); // @wait
            super::COUNT.fetch_add(1, super::Ordering::SeqCst);
        }
    }
}

#[inline(never)]
fn count() {
    println!("ready");
    while COUNT.fetch_add(1, Ordering::SeqCst) != u64::MAX {}
}

fn main() {
    std::thread::spawn(|| {
        count(); // @closure
        COUNT.fetch_add(1, Ordering::SeqCst);
    });
    shop::Till.wait(); // @main
    COUNT.fetch_add(1, Ordering::SeqCst);
}
