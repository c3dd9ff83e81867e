//! Raw instructions on hand-made views.

use ndfuse_core::array::Layout;
use ndfuse_core::backend::{Arg, Backend, Buffer};
use ndfuse_core::bytecode::{Action, Axes, Fold, Instruction, Operand};
use ndfuse_core::{DType, Flags, Number, Op, Scalar, Signature};
use ndfuse_ndarray::Reference;
use ndfuse_types::element::{Bool, Complex, Element};
use ndfuse_types::with_element;

/// A buffer and the type of its elements.
struct Base(Buffer, DType);

struct View<'a>(&'a Buffer, Layout);

impl Base {
    fn new<T: Element>(values: &[T]) -> Base {
        let buffer = Buffer::host(size_of_val(values)).unwrap();
        // SAFETY: the new buffer has room for the values.
        unsafe { buffer.host_ptr().cast::<T>().copy_from(values.as_ptr(), values.len()) };
        Base(buffer, T::DTYPE)
    }

    fn values<T: Element>(&self) -> Vec<T> {
        assert_eq!(T::DTYPE, self.1);
        // SAFETY: `new` filled the buffer with elements of this type.
        unsafe { std::slice::from_raw_parts(self.0.host_ptr().cast(), self.0.bytes() / size_of::<T>()) }.to_vec()
    }

    fn view(&self, offset: isize, shape: &[usize], strides: &[isize]) -> View<'_> {
        let layout = Layout { dtype: self.1, offset, shape: shape.into(), strides: strides.into() };
        assert!(layout.byte_span().start >= 0 && layout.byte_span().end <= self.0.bytes() as isize);
        View(&self.0, layout)
    }

    fn dense(&self, shape: &[usize]) -> View<'_> {
        self.view(0, shape, &Layout::dense(self.1, shape).strides)
    }
}

fn run(action: Action, out: View<'_>, arrays: &[View<'_>], scalar: Option<Scalar>) -> Flags {
    let arrays = arrays.iter().map(|View(buffer, layout)| Operand::Array(Arg { buffer, layout }));
    let inputs = arrays.chain(scalar.map(Operand::Scalar)).collect();
    let instruction = Instruction { action, out: Arg { buffer: out.0, layout: &out.1 }, inputs };
    // SAFETY: `Base::view` checked that every layout lies in its buffer.
    unsafe { Reference.execute(&instruction) }.unwrap().expect("the reference never declines")
}

fn map(op: Op, dtype: DType) -> Action {
    Action::Map(op, op.signature(dtype).unwrap())
}

fn fold<T: Element, R: Element>(fold: Fold, values: &[T], shape: &[usize], axes: &[isize]) -> Vec<R> {
    let axes = Axes::parse(Some(axes), shape.len()).unwrap();
    let kept = |axis| if axes.contains(axis) && !matches!(fold, Fold::Scan(_)) { 1 } else { shape[axis] };
    let out_shape: Vec<usize> = (0..shape.len()).map(kept).collect();
    let (input, out) = (Base::new(values), Base::new(&vec![R::ONE; out_shape.iter().product()]));
    run(Action::Fold { fold, dtype: T::DTYPE, axes }, out.dense(&out_shape), &[input.dense(shape)], None);
    out.values()
}

#[test]
fn inputs_are_read_before_the_output_is_written() {
    let a = Base::new(&[1i32, 2, 3, 4, 5]);
    run(map(Op::Add, DType::I32), a.view(1, &[4], &[1]), &[a.view(1, &[4], &[1]), a.view(0, &[4], &[1])], None);
    assert_eq!(a.values::<i32>(), [1, 3, 5, 7, 9]);
    run(map(Op::Copy, DType::I32), a.dense(&[5]), &[a.view(4, &[5], &[-1])], None);
    assert_eq!(a.values::<i32>(), [9, 7, 5, 3, 1]);
    run(map(Op::Subtract, DType::I32), a.dense(&[5]), &[a.dense(&[5]), a.view(0, &[], &[])], None);
    assert_eq!(a.values::<i32>(), [0, -2, -4, -6, -8]);
    run(map(Op::Negative, DType::I32), a.view(3, &[2, 2], &[-2, -1]), &[a.view(0, &[2, 2], &[1, 2])], None);
    assert_eq!(a.values::<i32>(), [6, 2, 4, 0, -8]);
}

#[test]
fn operands_are_broadcast_and_cast() {
    let (condition, column, out) =
        (Base::new(&[Bool(7), Bool(0), Bool(1)]), Base::new(&[1u8, 200]), Base::new(&[0f32; 6]));
    let otherwise = Scalar::new(DType::F64, Number::Float(0.5));
    run(
        map(Op::Where, DType::F64),
        out.dense(&[2, 3]),
        &[condition.dense(&[3]), column.dense(&[2, 1])],
        Some(otherwise),
    );
    assert_eq!(out.values::<f32>(), [1.0, 0.5, 1.0, 200.0, 0.5, 200.0]);
    run(map(Op::Copy, DType::F64), out.view(2, &[], &[]), &[], Some(otherwise));
    assert_eq!(out.values::<f32>()[..3], [1.0, 0.5, 0.5]);
}

#[test]
fn exceptions_come_from_the_operation_and_its_casts() {
    let (x, doubles, singles, ints) =
        (Base::new(&[1e300, f64::NAN]), Base::new(&[0f64; 2]), Base::new(&[0f32; 2]), Base::new(&[1i32; 2]));
    let zero = |dtype| Some(Scalar::new(dtype, Number::Int(0)));
    let on_x = |action, out: &Base, scalar| run(action, out.dense(&[2]), &[x.dense(&[2])], scalar);
    assert_eq!(on_x(map(Op::Divide, DType::F64), &doubles, zero(DType::F64)), Flags::DIVIDE);
    assert_eq!(on_x(map(Op::Maximum, DType::F64), &doubles, zero(DType::F64)), Flags::NONE);
    assert_eq!(on_x(map(Op::Add, DType::F64), &singles, zero(DType::F64)), Flags::OVERFLOW);
    let divide_as_ints = Action::Map(Op::FloorDivide, Signature::uniform(DType::I32));
    assert_eq!(on_x(divide_as_ints, &ints, zero(DType::I32)), Flags::INVALID | Flags::DIVIDE);
}

#[test]
fn folds_run_along_any_axes() {
    let values: Vec<i64> = vec![3, 9, 1, 9, 0, 4, 7, 7, 2, 8, 5, 0];
    let shape = [2, 3, 2];
    assert_eq!(fold::<_, i64>(Fold::Reduce(Op::Add), &values, &shape, &[0, 2]), [26, 20, 9]);
    assert_eq!(fold::<_, i64>(Fold::Reduce(Op::Minimum), &values, &shape, &[1]), [0, 4, 2, 0]);
    assert_eq!(fold::<_, i64>(Fold::Reduce(Op::Multiply), &values, &shape, &[]), values);
    assert_eq!(fold::<_, i64>(Fold::ArgMax, &values, &shape, &[0, 1, 2]), [1]);
    assert_eq!(fold::<_, i64>(Fold::ArgMin, &values, &shape, &[0, 2]), [0, 0, 0]);
    assert_eq!(fold::<_, i64>(Fold::Scan(Op::Add), &values, &shape, &[1]), [3, 9, 4, 18, 4, 22, 7, 7, 9, 15, 14, 15]);
    assert_eq!(fold::<_, i64>(Fold::ArgMin, &[0.0, f64::NAN, -1.0, f64::NAN], &[4], &[0]), [1]);
    assert!(fold::<_, f64>(Fold::Scan(Op::Add), &[-0.0], &[1], &[0])[0].is_sign_negative());
    assert!(fold::<_, f64>(Fold::Reduce(Op::Add), &[-0.0], &[1], &[0])[0].is_sign_positive());
}

#[test]
fn a_long_float32_sum_is_exact() {
    let (one, out) = (Base::new(&[1f32]), Base::new(&[0f32]));
    let sum = Action::Fold { fold: Fold::Reduce(Op::Add), dtype: DType::F32, axes: Axes::one(0) };
    run(sum, out.dense(&[1]), &[one.view(0, &[20_000_000], &[0])], None);
    assert_eq!(out.values::<f32>(), [2e7]);
}

#[test]
fn a_range_counts_from_zero() {
    let out = Base::new(&[9i64; 4]);
    run(Action::Range, out.dense(&[4]), &[], None);
    assert_eq!(out.values::<i64>(), [0, 1, 2, 3]);
}

#[test]
fn matmul_works_in_every_dtype() {
    fn check<T: Element>() {
        let of = |values: &[i64]| values.iter().map(|&value| T::of_i64(value)).collect::<Vec<T>>();
        // Two 1 by 3 matrices, times one 3 by 2 matrix that is stored transposed.
        let (left, right, out) =
            (Base::new(&of(&[1, 2, 3, 0, 4, 0])), Base::new(&of(&[1, 0, 2, 3, 5, 7])), Base::new(&of(&[1; 4])));
        run(
            Action::Matmul,
            out.dense(&[2, 1, 2]),
            &[left.dense(&[2, 1, 3]), right.view(0, &[2, 3, 2], &[0, 1, 3])],
            None,
        );
        assert_eq!(format!("{:?}", out.values::<T>()), format!("{:?}", of(&[7, 34, 0, 20])), "{}", T::DTYPE);
    }
    for dtype in DType::ALL {
        with_element!(dtype, T => check::<T>());
    }
    let (z, out) = (Base::new(&[Complex::new(1f32, 2.0)]), Base::new(&[Complex::new(0f32, 0.0)]));
    run(Action::Matmul, out.dense(&[1, 1]), &[z.dense(&[1, 1]), z.dense(&[1, 1])], None);
    assert_eq!(out.values::<Complex<f32>>(), [Complex::new(-3.0, 4.0)]);
}
