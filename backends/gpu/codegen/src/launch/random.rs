//! Random arrays.

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Distribution, Instruction, Operand};
use ndfuse_core::kernel::{Expr, Kernel};
use ndfuse_core::{Axes, DType, Layout, Number, Result, Scalar};

use super::{Array, Launcher, Plan, Work, push_load, push_node};
use crate::driver::Driver;
use crate::grid::Grid;
use crate::variant::{Form, elements_per_index};

impl<D: Driver> Launcher<'_, D> {
    /// The `arrays` are those that the instruction reads, and then its output.
    pub fn random(
        &mut self,
        distribution: Distribution,
        call: u64,
        instruction: &Instruction<Arg<'_>>,
        arrays: &[Array<'_, D::Memory>],
    ) -> Result<()> {
        let (mut kernel, mut scalars, out) = (Kernel::default(), Vec::new(), instruction.out.layout);
        for input in
            [&Operand::Scalar(Scalar::new(DType::U64, Number::Int(call.into())))].into_iter().chain(&instruction.inputs)
        {
            match input {
                Operand::Array(array) => _ = push_load(&mut kernel, array.layout.dtype),
                Operand::Scalar(scalar) => {
                    push_node(&mut kernel, Expr::Scalar(scalars.len()), scalar.dtype());
                    scalars.push(*scalar);
                }
            }
        }
        kernel.args.push(out.dtype);
        let indices = out.size().div_ceil(elements_per_index(distribution));
        let flat = |array: &Array<'_, D::Memory>| Layout {
            offset: array.layout.offset,
            ..Layout::dense(array.layout.dtype, &[indices])
        };
        let layouts: Vec<Layout> = arrays.iter().map(flat).collect();
        let arrays: Vec<_> = arrays.iter().zip(&layouts).map(|(array, layout)| Array { layout, ..*array }).collect();
        let work = Work::new(kernel, &arrays, Axes::NONE, &scalars);
        let grid = Grid::new(&work.nest, self.tuning, 1);
        self.run(work, Plan { form: Form::Random(distribution), grid, own: &[out.size() as isize], reach: out.size() })
    }
}
