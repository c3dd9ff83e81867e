//! A result does not depend on where its element lies or on the width of the loop, and nothing outside the output is written.

mod support;

use support::functions::{Float, Function};

const COUNT: usize = 4096;

/// Runs of everyday values, which take the fastest path, among runs of all kinds of values.
fn mixed_arguments<T: Float>(function: &Function<T>) -> (Vec<T>, Vec<T>) {
    let (mut x, mut y) = function.arguments(COUNT);
    for i in 0..COUNT {
        if i % 256 < 128 {
            (x[i], y[i]) = (T::nearest(i as f64 / COUNT as f64 + 1e-4), T::nearest(i as f64 / 999.0 - 2.0));
        }
        if i % 53 == 0 {
            x[i] = T::nearest([f64::NAN, f64::NEG_INFINITY, 0.0, -1000.0, f64::INFINITY][i % 5]);
        }
    }
    (x, y)
}

fn bits<T: Float>(values: &[T]) -> Vec<u64> {
    values.iter().map(|value| value.bits()).collect()
}

fn check_lengths<T: Float>() {
    let guard = T::nearest(12345.0);
    for function in Function::<T>::at_all_widths() {
        let (x, y) = mixed_arguments(&function);
        let widest = Function::<T>::named(function.name).unwrap();
        let alone: Vec<T> = (0..COUNT).map(|i| widest.apply(&x[i..=i], &y[i..=i])[0]).collect();
        assert_eq!(bits(&function.apply(&x, &y)), bits(&alone), "{}", function.label());
        for length in 0..150 {
            let start = length * 23;
            let mut out = vec![guard; length + 17];
            // SAFETY: all three hold `length` elements from their offsets, and `out` is separate.
            unsafe { function.call(out[1..].as_mut_ptr(), x[start..].as_ptr(), y[start..].as_ptr(), length) };
            let expected = [&[guard], &alone[start..start + length], &[guard; 16]].concat();
            assert_eq!(bits(&out), bits(&expected), "{}, length {length}", function.label());
        }
    }
}

fn check_in_place<T: Float>() {
    for function in Function::<T>::at_all_widths() {
        let (x, y) = mixed_arguments(&function);
        let length = COUNT - 3;
        let (x, y) = (&x[..length], &y[..length]);
        let (mut over_x, mut over_y, mut over_both) = (x.to_vec(), y.to_vec(), x.to_vec());
        let (first, second, both) = (over_x.as_mut_ptr(), over_y.as_mut_ptr(), over_both.as_mut_ptr());
        // SAFETY: all hold `length` elements, and each output equals an input or is separate from it.
        unsafe {
            function.call(first, first, y.as_ptr(), length);
            function.call(second, x.as_ptr(), second, length);
            function.call(both, both, both, length);
        }
        for (results, y) in [(over_x, y), (over_y, y), (over_both, x)] {
            assert_eq!(bits(&results), bits(&function.apply(x, y)), "{}", function.label());
        }
    }
}

#[test]
fn results_do_not_depend_on_position_length_or_width() {
    check_lengths::<f32>();
    check_lengths::<f64>();
}

#[test]
fn output_may_be_an_input() {
    check_in_place::<f32>();
    check_in_place::<f64>();
}
