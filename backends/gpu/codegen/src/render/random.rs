//! Random arrays, by the functions in `random_*.c`.

use ndfuse_core::DType;
use ndfuse_core::bytecode::Distribution;
use ndfuse_core::bytecode::sampling::Interval;

use super::Writer;
use super::library::type_name;
use crate::nest::Level;
use crate::variant::{Word, elements_per_index, own};

/// An element, from its word of the first round and its standard normal. A distribution uses one of them at most.
fn from_bits(distribution: Distribution, dtype: DType, [word, standard]: [&str; 2], given: [&str; 5]) -> String {
    let ([call, key, at, a, b], bits) = (given, Interval::bits(dtype));
    match distribution {
        Distribution::Uniform if dtype == DType::F32 => format!("random_uniform({word} >> 40 << 40, {a}, {b})"),
        Distribution::Uniform => format!("random_uniform({word}, {a}, {b})"),
        Distribution::Integers => {
            format!("{a} <= {b} ? random_integer({word}, {bits}, {key}, {call}, {at}, {a}, {b}) : 0")
        }
        Distribution::Normal => format!("random_normal({standard}, {a}, {b})"),
        Distribution::Lognormal => format!("random_exp(random_normal({standard}, {a}, {b}))"),
        Distribution::Exponential => format!("random_exponential({word}, {a})"),
        Distribution::Gamma => format!("random_gamma({key}, {call}, {at}, {a}, {b})"),
        Distribution::Beta => format!("random_beta({key}, {call}, {at}, {a}, {b})"),
        Distribution::Binomial => format!("random_binomial({key}, {call}, {at}, {a}, {b})"),
        Distribution::Poisson => format!("random_poisson({key}, {call}, {at}, {a})"),
    }
}

/// One element of a draw, from the call, the key, its position and two parameters.
pub(super) fn drawn(distribution: Distribution, dtype: DType, given: [&str; 5]) -> String {
    let [call, key, at, ..] = given;
    let word = format!("random_word({key}, {call}, 0, {at})");
    let standard = format!("random_standard_at({key}, {call}, {at})");
    format!("({})({})", type_name(dtype), from_bits(distribution, dtype, [&word, &standard], given))
}

impl Writer<'_> {
    pub(super) fn random(&mut self, distribution: Distribution) {
        let kernel = &self.variant.kernel;
        let (out, count) = (kernel.args.len() - 1, elements_per_index(distribution));
        let element = |array: usize| format!("a{array}[m_at{array} + at]");
        let value = from_bits(distribution, kernel.args[out], ["word", "standard"], ["v0", "v1", "at", "v2", "v3"]);
        Level::ALL.into_iter().for_each(|level| self.open_level(level));
        (0..2).for_each(|node| self.value(node, &element));
        let is_normal = matches!(distribution, Distribution::Normal | Distribution::Lognormal);
        if count == 2 {
            emit!(self, "u64 word1;");
            emit!(self, "const u64 word0 = random_block(v1, v0, 0, c, &word1);");
        }
        if is_normal {
            emit!(self, "f64 standard1;");
            emit!(self, "const f64 standard0 = random_standard_normals(word0, word1, &standard1);");
        }
        for member in 0..count {
            emit!(self, "if ({count} * c + {member} < w.{}) {{", Word::Own(own::RANDOM_SIZE));
            emit!(self, "const idx at = {count} * c + {member};");
            if is_normal {
                emit!(self, "const f64 standard = standard{member};");
            } else if count == 2 {
                emit!(self, "const u64 word = word{member};");
            }
            (2..kernel.nodes.len()).for_each(|node| self.value(node, &element));
            emit!(self, "{} = ({})({value});", element(out), type_name(kernel.args[out]));
            self.close(1);
        }
        self.close(Level::ALL.len());
    }
}
