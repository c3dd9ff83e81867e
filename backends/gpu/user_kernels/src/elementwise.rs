//! Code that runs once for each element of its broadcast arguments.

use ndfuse_codegen::custom::LaunchSize;
use ndfuse_core::array::{broadcast_shapes, memory_order};
use ndfuse_core::{Error, Layout, Order, Result, View};

use crate::arguments::{Arguments, Value, dtypes};
use crate::nest::{self, Nest, Variant, Writer};
use crate::parameters::{self, Parameter};
use crate::program::{Program, Programs, Target};
use crate::text::Text;

/// A launch has this many work-groups before any takes a second round of elements.
const GPU_GROUPS: usize = 2048;
const PROCESSOR_GROUPS: usize = 64;

pub struct Elementwise {
    name: String,
    parameters: Vec<Parameter>,
    expression: Text,
    preamble: Text,
    /// The code can tell in which order the elements are counted.
    uses_index: bool,
    programs: Programs<Variant>,
}

impl Elementwise {
    /// Without a list of `outputs`, they are the parameters that the expression assigns to.
    pub fn new(
        name: &str,
        inputs: &str,
        outputs: Option<&str>,
        expression: &str,
        preamble: &str,
    ) -> Result<Elementwise> {
        let mut parameters =
            [parameters::parse(inputs, false)?, parameters::parse(outputs.unwrap_or(""), true)?].concat();
        let (mut expression, preamble) = (Text::new("expression", expression)?, Text::new("preamble", preamble)?);
        parameters::resolve(&mut parameters, &mut [&mut expression])?;
        if outputs.is_none() {
            parameters.iter_mut().for_each(|parameter| parameter.infer_output(&expression));
        }
        if !parameters.iter().any(|parameter| parameter.is_output) {
            return Err(Error::Value(format!(
                "kernel '{name}' has no output: it must assign to one of its parameters"
            )));
        }
        expression.replace_all(&["_ind", ".", "size", "(", ")"], "_size");
        // A macro of the preamble's may use it too.
        let uses_index = [&expression, &preamble].iter().any(|text| !text.uses("i").is_empty());
        Ok(Elementwise {
            name: name.into(),
            parameters,
            expression,
            preamble,
            uses_index,
            programs: Programs::default(),
        })
    }

    /// The positions of the outputs among the parameters.
    pub fn outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.parameters.len()).filter(|&at| self.parameters[at].is_output)
    }

    /// Runs the kernel and gives its outputs, of which it makes those that have no argument. `size` is broadcast with
    /// the arrays.
    ///
    /// # Safety
    /// The user's code stays inside its arrays.
    pub unsafe fn call(&self, target: Target<'_>, given: &[Value], size: Option<usize>) -> Result<Vec<View>> {
        let (on, parameters) = (target.on, &self.parameters[..]);
        let dtypes = dtypes(&self.name, parameters, given)?;
        let views = nest::broadcast(parameters, given).map(|(_, view)| view);
        if size.is_none() && views.clone().next().is_none() && parameters.iter().any(|parameter| parameter.is_raw) {
            return Err(Error::Value(format!("kernel '{}' needs a size, since all its arrays are raw", self.name)));
        }
        let shape = broadcast_shapes(views.clone().map(View::shape).chain(size.as_ref().map(std::slice::from_ref)))?;
        let order = match self.uses_index {
            true => nest::all_axes(shape.len()),
            false => memory_order(shape.len(), views.map(View::layout)),
        };
        let model = Layout::dense_in(dtypes[0], &shape, order.iter().copied());
        let make = |dtype| on.empty(dtype, &shape, Order::Like(&model));
        let arguments = Arguments::new(on, parameters, given, &dtypes, &shape, make)?;
        let (values, count) =
            (&arguments.values, shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent)));
        if count > isize::MAX as usize {
            return Err(Error::Value(format!("the shape {shape:?} has too many elements")));
        }
        if count > 0 {
            let stride = |at: usize, axis| match values[at].view().filter(|_| !parameters[at].is_raw) {
                Some(view) => view.layout().broadcast_stride(axis, shape.len()),
                None => 0,
            };
            let nest = Nest::new(&shape, [&[], &order], values.len(), stride);
            let source = self.programs.get(nest.variant(&target, parameters, &dtypes, values), |each| self.write(each));
            let program = Program { name: &self.name, source, texts: &[&self.preamble, &self.expression] };
            // The cost of an element is unknown, so even a small launch is spread over the device.
            let (threads, most) = (target.threads(), target.backend.limits().1.map_elements);
            let spread = if threads == 1 { PROCESSOR_GROUPS } else { GPU_GROUPS };
            let share = count.div_ceil(spread).min(most).next_multiple_of(threads);
            let (size, words) =
                (LaunchSize::linear(count.div_ceil(share), threads), nest.words(&[count, share], values));
            // SAFETY: the program and the words follow from one nest, which stays inside the views, and the caller
            // vouches for the rest.
            unsafe { target.launch(&program, size, &nest::arrays(parameters, values), &words) }?;
        }
        arguments.finish(on)
    }

    fn write(&self, variant: &Variant) -> String {
        let writer = Writer { variant, parameters: &self.parameters };
        let (head, open) = (writer.head(&self.preamble, &[&self.preamble, &self.expression]), writer.open(""));
        let loads = [writer.scalars(), writer.loads(false, "_at"), writer.loads(true, "_at")].concat();
        let walk = writer.walk(&variant.threads.to_string(), &(loads + &writer.statements(&self.expression, "_at")));
        format!(
            "{head}{open}const _int _share = (_int)_w._v[1], _begin = (_int)_GROUP * _share;
const _int _end = (_int)_size - _begin < _share ? (_int)_size : _begin + _share;
_int _next = _begin + (_int)_THREAD;
{walk}}}
"
        )
    }
}
