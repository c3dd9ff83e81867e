//! The terms of a float sum, computed again after their kernel has run.

use ndfuse_core::DType;
use ndfuse_core::kernel::{Expr, Kernel, Sink, Value};
use ndfuse_tiles::{MOST_TERMS, MapLoop, Source, Strided, Target, cast_loop, copy_tile, map_loop};

use crate::jit::Splat;
use crate::nest::Axis;
use crate::sums::is_float_sum;

/// The steps that lead to a sum's term, which is the value of the last.
pub struct Terms(Vec<(Step, DType)>);

enum Step {
    Load(usize),
    Scalar(usize),
    Index,
    /// From the values of these earlier steps.
    Compute(MapLoop, [usize; 3]),
}

/// Room for the values of one step, of any type.
#[derive(Clone)]
#[repr(align(64))]
pub struct Values {
    _words: [[u64; 2]; MOST_TERMS],
}

impl Terms {
    /// `None` if the sink is no float sum, or the kernel overwrites what its terms are made of.
    pub fn of(kernel: &Kernel, sink: &Sink) -> Option<Terms> {
        if !is_float_sum(sink.fold?, kernel.nodes[sink.value].dtype) {
            return None;
        }
        let mut terms = Terms(Vec::new());
        terms.add(kernel, sink.value, &mut vec![None; kernel.nodes.len()])?;
        Some(terms)
    }

    fn add(&mut self, kernel: &Kernel, value: Value, places: &mut [Option<usize>]) -> Option<usize> {
        if places[value].is_some() {
            return places[value];
        }
        let (node, stored) = (kernel.nodes[value], kernel.sinks.iter().find(|s| s.value == value && s.fold.is_none()));
        let step = match (stored, node.expr) {
            (Some(sink), _) => Step::Load(sink.arg),
            (_, Expr::Load(arg)) if kernel.sinks.iter().any(|sink| sink.arg == arg) => return None,
            (_, Expr::Load(arg)) => Step::Load(arg),
            (_, Expr::Scalar(scalar)) => Step::Scalar(scalar),
            (_, Expr::Index) => Step::Index,
            (_, Expr::Cast(input)) => {
                Step::Compute(cast_loop(kernel.nodes[input].dtype, node.dtype), [self.add(kernel, input, places)?; 3])
            }
            (_, Expr::Apply(op, inputs)) => {
                let run = map_loop(op, kernel.nodes[inputs[op.promoted_operands().start]].dtype)?;
                let [a, b, c] = inputs.map(|input| self.add(kernel, input, places));
                Step::Compute(run, [a?, b?, c?])
            }
            _ => unreachable!("every variant is listed"),
        };
        places[value] = Some(self.0.len());
        self.0.push((step, node.dtype));
        places[value]
    }

    pub fn room(&self) -> Vec<Values> {
        vec![Values { _words: [[0; 2]; MOST_TERMS] }; self.0.len()]
    }

    /// Writes `count` terms, at most [`MOST_TERMS`], that begin at `args` and the index `position` and run `along`.
    ///
    /// # Safety
    /// Those elements of the kernel's arguments are readable, `out` has room for the terms, and `room` is this one's.
    pub unsafe fn compute(
        &self,
        (out, count): (*mut u8, usize),
        (args, position): (&[*mut u8], isize),
        along: &Axis,
        scalars: &[Splat],
        room: &mut [Values],
    ) {
        let room = room.as_mut_ptr();
        let place = |at: usize| if at + 1 == self.0.len() { out } else { room.wrapping_add(at).cast() };
        for (at, (step, dtype)) in self.0.iter().enumerate() {
            let (ptr, size) = (place(at), dtype.size());
            let dense = Strided { ptr, pitch: 0, step: size as isize };
            let source = |ptr: *const u8, repeated| Source { ptr, pitch: 0, repeated };
            // SAFETY: each step has room for `count` values of its type, and reads only those of earlier steps.
            unsafe {
                match *step {
                    Step::Load(arg) => {
                        copy_tile(size, dense, Strided { ptr: args[arg], pitch: 0, step: along.strides[arg] }, 1, count)
                    }
                    Step::Scalar(scalar) => {
                        let value = source(scalars[scalar].0.as_ptr(), true);
                        cast_loop(*dtype, *dtype)(Target { ptr, pitch: 0 }, &[value; 3], 1, count)
                    }
                    Step::Index => (0..count).for_each(|k| ptr.cast::<i64>().add(k).write(position as i64 + k as i64)),
                    Step::Compute(run, inputs) => {
                        run(Target { ptr, pitch: 0 }, &inputs.map(|input| source(place(input), false)), 1, count)
                    }
                }
            }
        }
    }
}
