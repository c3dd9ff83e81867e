//! Prints the largest error of each function in ULP, as a Markdown table.
//!
//! An optional argument sets the number of `f64` samples per function. `f32`, whose reference is cheap, gets 100
//! times as many.

#[path = "../tests/support/mod.rs"]
mod support;

use support::functions::Function;
use support::reference::worst_error;

fn main() {
    let samples: usize = std::env::args().nth(1).map_or(50_000, |text| text.parse().expect("a number of samples"));
    if Function::<f64>::all().next().is_none() {
        return eprintln!("This processor has no vector loops to measure.");
    }
    println!("| function | f32 | f64 |\n|---|---:|---:|");
    for (single, double) in Function::<f32>::all().zip(Function::<f64>::all()) {
        let errors = (worst_error(&single, samples * 100).0, worst_error(&double, samples).0);
        println!("| {} | {:.2} | {:.2} |", single.name, errors.0, errors.1);
    }
}
