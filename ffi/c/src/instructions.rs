//! The functions that record instructions.

use std::sync::Arc;

use ndfuse_core::bytecode::{Distribution, Draw, Method};
use ndfuse_core::{Axes, Input, Number, Op, Order, Scalar, View};

use crate::boundary::call;
use crate::codes;
use crate::failure::{Failure, Result, Status};
use crate::handles::{ArrayHandle, RuntimeHandle};
use crate::operand::{Operand, with_inputs};
use crate::pointers::{self, List, Out};

#[unsafe(no_mangle)]
extern "C" fn ndf_full(
    runtime: RuntimeHandle,
    dtype: i32,
    ndim: i32,
    shape: List<i64>,
    value: Operand,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_full", |call| {
        result.create(|| {
            let (on, dtype, shape) = (runtime.get()?.recorder(call), codes::dtype(dtype)?, shape.shape(ndim)?);
            value.with(|value| match value {
                Input::Weak(number) => Ok(on.full(on.weak_scalar(number, dtype)?, &shape, Order::C)?),
                _ => Ok(on.empty(dtype, &shape, Order::C).and_then(|made| on.assign(&made, value).map(|()| made))?),
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_range(runtime: RuntimeHandle, dtype: i32, length: i64, result: Out<ArrayHandle>) -> Status {
    call("ndf_range", |call| {
        result.create(|| {
            let (on, dtype) = (runtime.get()?.recorder(call), codes::dtype(dtype)?);
            let [zero, one] = [0, 1].map(|value| Scalar::new(dtype, Number::Int(value)));
            Ok(on.arange(zero, one, pointers::length(length)?)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_assign(target: ArrayHandle, value: Operand) -> Status {
    call("ndf_assign", |call| {
        let target = target.get()?;
        value.with(|value| Ok(call.beside(&target).assign(&target, value)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_cast(array: ArrayHandle, dtype: i32, result: Out<ArrayHandle>) -> Status {
    call("ndf_cast", |call| {
        result.create(|| {
            let array = array.get()?;
            Ok(call.beside(&array).cast(&array, codes::dtype_or_auto(dtype)?.unwrap_or(array.dtype()), Order::C)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_transfer(runtime: RuntimeHandle, array: ArrayHandle, result: Out<ArrayHandle>) -> Status {
    call("ndf_transfer", |call| result.create(|| Ok(runtime.get()?.recorder(call).import(&*array.get()?)?)))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_map(op: i32, dtype: i32, count: i32, operands: List<Operand>, result: Out<ArrayHandle>) -> Status {
    call("ndf_map", |call| {
        result.create(|| {
            let (op, dtype) = (codes::op(op)?, codes::dtype_or_auto(dtype)?);
            with_inputs(operands.items("operands", count)?, |inputs| {
                let Some(Input::Array(array)) = inputs.iter().find(|input| matches!(input, Input::Array(_))) else {
                    return Err(Failure::new(Status::Type, "at least one operand must be an array"));
                };
                Ok(call.beside(array).map(op, inputs, dtype).map(Arc::new)?)
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_map_into(op: i32, dtype: i32, count: i32, operands: List<Operand>, target: ArrayHandle) -> Status {
    call("ndf_map_into", |call| {
        let (op, dtype, target) = (codes::op(op)?, codes::dtype_or_auto(dtype)?, target.get()?);
        let on = call.beside(&target);
        with_inputs(operands.items("operands", count)?, |inputs| Ok(on.map_into(op, inputs, dtype, &target)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_reduce(
    op: i32,
    dtype: i32,
    array: ArrayHandle,
    count: i32,
    axes: List<i32>,
    flags: u32,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_reduce", |call| {
        result.create(|| {
            let (op, dtype, array) = (codes::op(op)?, codes::dtype_or_auto(dtype)?, array.get()?);
            let [keeps_axes] = codes::flags(flags, [codes::KEEP_AXES])?;
            let listed = (count != codes::ALL_AXES).then(|| axes.signed("axes", count)).transpose()?;
            let axes = Axes::parse(listed.as_deref(), array.ndim())?;
            Ok(call.beside(&array).reduce(op, &array, axes, dtype, keeps_axes)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_arg_reduce(op: i32, array: ArrayHandle, axis: i32, flags: u32, result: Out<ArrayHandle>) -> Status {
    call("ndf_arg_reduce", |call| {
        result.create(|| {
            let (op, array, [keeps_axes]) = (codes::op(op)?, array.get()?, codes::flags(flags, [codes::KEEP_AXES])?);
            if !matches!(op, Op::Maximum | Op::Minimum) {
                return Err(Failure::new(Status::Type, format!("`op` must be maximum or minimum, not {}", op.name())));
            }
            Ok(call.beside(&array).arg_reduce(op == Op::Maximum, &array, codes::axis(axis), keeps_axes)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_scan(op: i32, dtype: i32, array: ArrayHandle, axis: i32, result: Out<ArrayHandle>) -> Status {
    call("ndf_scan", |call| {
        result.create(|| {
            let (op, dtype, array) = (codes::op(op)?, codes::dtype_or_auto(dtype)?, array.get()?);
            Ok(call.beside(&array).scan(op, &array, codes::axis(axis), dtype)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_matmul(left: ArrayHandle, right: ArrayHandle, result: Out<ArrayHandle>) -> Status {
    call("ndf_matmul", |call| {
        result.create(|| left.get().and_then(|left| Ok(call.beside(&left).matmul(&left, &*right.get()?)?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_gather(source: ArrayHandle, indices: ArrayHandle, result: Out<ArrayHandle>) -> Status {
    call("ndf_gather", |call| {
        result.create(|| source.get().and_then(|source| Ok(call.beside(&source).take(&source, &*indices.get()?)?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_scatter(
    target: ArrayHandle,
    indices: ArrayHandle,
    values: Operand,
    mask: ArrayHandle,
    flags: u32,
) -> Status {
    call("ndf_scatter", |call| {
        let (target, indices, [adds]) = (target.get()?, indices.get()?, codes::flags(flags, [codes::ACCUMULATE])?);
        let (on, mask) = (call.beside(&target), (!mask.is_null()).then(|| mask.get()).transpose()?);
        let values = values.with(|values| match values {
            Input::Array(values) => Ok(values.clone()),
            number => {
                Ok(on.empty(target.dtype(), &[], Order::C).and_then(|one| on.assign(&one, number).map(|()| one))?)
            }
        })?;
        Ok(on.put(&target, &indices, &values, mask.as_deref(), adds)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_apply(method: i32, count: i32, inputs: List<ArrayHandle>, result: Out<ArrayHandle>) -> Status {
    call("ndf_apply", |call| {
        result.create(|| {
            let method = codes::decode(Method::ALL, method, "method")?;
            let inputs: Vec<Arc<View>> =
                inputs.items("inputs", count)?.iter().map(|input| input.get()).collect::<Result<_>>()?;
            let first = inputs.first().ok_or_else(|| Failure::new(Status::Type, "a method needs an array"))?;
            Ok(call.beside(first).method(method, &Vec::from_iter(inputs.iter().map(Arc::as_ref)))?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_random(
    runtime: RuntimeHandle,
    distribution: i32,
    key: u64,
    call_number: u64,
    dtype: i32,
    ndim: i32,
    shape: List<i64>,
    count: i32,
    parameters: List<Operand>,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_random", |call| {
        result.create(|| {
            let distribution = codes::decode(Distribution::ALL, distribution, "distribution")?;
            let (on, dtype, shape) = (runtime.get()?.recorder(call), codes::dtype(dtype)?, shape.shape(ndim)?);
            with_inputs(parameters.items("parameters", count)?, |parameters| {
                Ok(on.random(distribution, Draw { key, call: call_number }, dtype, &shape, parameters)?)
            })
        })
    })
}
