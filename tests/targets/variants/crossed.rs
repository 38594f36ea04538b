// Two threads take two mutexes in opposite orders.
use std::sync::{Barrier, Mutex};

fn main() {
    let first: &'static Mutex<()> = Box::leak(Box::default());
    let second: &'static Mutex<()> = Box::leak(Box::default());
    let meeting: &'static Barrier = Box::leak(Box::new(Barrier::new(2)));
    std::thread::spawn(move || {
        let _held = second.lock();
        meeting.wait();
        let _wanted = first.lock();
    });
    let _held = first.lock();
    meeting.wait();
    println!("ready");
    let _wanted = second.lock();
}
