//! How often a program asks the driver for memory.

use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use ndfuse_codegen::Tuning;
use ndfuse_core::{Axes, DType, Op, Order};

use crate::support::runtime;
use crate::watched::Watched;

#[test]
fn steady_reductions_allocate_nothing() {
    let driver = Watched { runs: false, ..Watched::new() };
    let allocations = driver.allocations.clone();
    let (runtime, caller) = (runtime(driver, Some(Tuning::GPU)), Location::caller());
    let on = runtime.recorder(&caller);
    let reduce_all = || {
        for shape in [[1, 5000], [3, 5000], [20, 5000], [1, 3_000_000]] {
            let values = on.empty(DType::F64, &shape, Order::C).unwrap();
            let total = on.reduce(Op::Add, &values, Axes::all(2), None, false).unwrap();
            on.read_element(&total, &[]).unwrap();
        }
        allocations.load(Relaxed)
    };
    let first = reduce_all();
    assert!(first > 0);
    assert_eq!([(); 20].map(|()| reduce_all()), [first; 20]);
}
