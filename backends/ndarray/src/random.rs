//! Random numbers, one element at a time.

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::sampling::{self, Count, Gamma, Interval, MOST_ATTEMPTS, Round};
use ndfuse_core::bytecode::{Distribution, Draw, Instruction, Operand};
use ndfuse_core::{DType, Number, Scalar};

/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with a `Random` instruction.
pub unsafe fn fill(distribution: Distribution, call: u64, first: usize, instruction: &Instruction<Arg<'_>>) {
    let Instruction { out, inputs, .. } = instruction;
    let address = |array: &Arg<'_>, at: usize| array.host_origin().wrapping_add(at * array.layout.dtype.size());
    let read = |input: usize, at: usize| match inputs.get(input) {
        // SAFETY: a parameter is C-contiguous and has the output's shape.
        Some(Operand::Array(array)) => unsafe { Scalar::read(array.layout.dtype, address(array, at)) }.number(),
        Some(Operand::Scalar(scalar)) => scalar.number(),
        None => Number::Int(0),
    };
    let (draw, dtype) = (Draw { key: sampling::whole(read(0, 0)) as u64, call }, out.layout.dtype);
    for at in 0..out.layout.size() {
        let value = element(distribution, draw, first + at, dtype, [read(1, at), read(2, at)]);
        // SAFETY: the output is C-contiguous.
        unsafe { Scalar::new(dtype, value).write(address(out, at)) };
    }
}

fn element(distribution: Distribution, draw: Draw, at: usize, dtype: DType, parameters: [Number; 2]) -> Number {
    let (word, [first, second]) = (draw.word(Round::FIRST, at), parameters.map(|number| number.parts().0));
    let [first_whole, second_whole] = parameters.map(sampling::whole);
    let standard_normal = || sampling::standard_normals(draw.block(Round::FIRST, at / 2))[at % 2];
    let candidate = |shape, is_second| {
        let attempt = |attempt| Gamma::new(shape).attempt(draw.block(Round::attempt(attempt, is_second), at), true);
        (0..MOST_ATTEMPTS).map(attempt).find(|&candidate| candidate >= 0.0).unwrap_or(0.0)
    };
    let count = |count: Count| Number::Int(count.element(word, draw, at).into());
    match distribution {
        Distribution::Uniform => Number::Float(sampling::uniform(word, dtype, first, second)),
        Distribution::Integers => {
            let bits = Interval::bits(dtype);
            let shared = draw.word(Round::FIRST, at / (u64::BITS / bits) as usize);
            Number::Int(Interval::new(first_whole, second_whole).element(shared, bits, draw, at).into())
        }
        Distribution::Normal => Number::Float(sampling::normal(standard_normal(), first, second)),
        Distribution::Lognormal => Number::Float(sampling::lognormal(standard_normal(), first, second)),
        Distribution::Exponential => Number::Float(sampling::exponential(word, first)),
        Distribution::Gamma => {
            let mut variate = candidate(first, false);
            if Gamma::is_raised(first) {
                variate = Gamma::shrink(variate, draw.block(Round::FIRST, at)[0], first);
            }
            Number::Float(Gamma::scaled(variate, first, second))
        }
        Distribution::Beta => {
            let candidates = [candidate(first, false), candidate(second, true)];
            Number::Float(sampling::beta(candidates, Some(draw.block(Round::FIRST, at)), first, second))
        }
        Distribution::Binomial => count(Count::binomial(first_whole as i64, second)),
        Distribution::Poisson => count(Count::poisson(first)),
    }
}
