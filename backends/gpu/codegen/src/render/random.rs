//! Random arrays, by the functions in `random_*.c`.

use ndfuse_core::DType;
use ndfuse_core::bytecode::Distribution;
use ndfuse_core::bytecode::sampling::Interval;

use super::Writer;
use super::library::type_name;
use crate::nest::Level;
use crate::variant::{Word, elements_per_index, own};

impl Writer<'_> {
    pub(super) fn random(&mut self, distribution: Distribution) {
        let kernel = &self.variant.kernel;
        let (out, count) = (kernel.args.len() - 1, elements_per_index(distribution));
        let element = |array: usize| format!("a{array}[m_at{array} + at]");
        let bits = Interval::bits(kernel.args[out]);
        let value = match distribution {
            Distribution::Uniform if kernel.args[out] == DType::F32 => "random_uniform(word >> 40 << 40, v2, v3)",
            Distribution::Uniform => "random_uniform(word, v2, v3)",
            Distribution::Integers => &format!("v2 <= v3 ? random_integer(word, {bits}, v1, v0, at, v2, v3) : 0"),
            Distribution::Normal => "random_normal(standard, v2, v3)",
            Distribution::Lognormal => "random_exp(random_normal(standard, v2, v3))",
            Distribution::Exponential => "random_exponential(word, v2)",
            Distribution::Gamma => "random_gamma(v1, v0, at, v2, v3)",
            Distribution::Beta => "random_beta(v1, v0, at, v2, v3)",
            Distribution::Binomial => "random_binomial(v1, v0, at, v2, v3)",
            Distribution::Poisson => "random_poisson(v1, v0, at, v2)",
            _ => unreachable!("every variant is listed"),
        };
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
