//! Code that maps each element, combines the values along some axes, and maps each total.
//!
//! A work-group has a few totals, each shared among *lanes* of threads. A long reduction is cut into parts, whose
//! totals the same program combines in a further pass.

use ndfuse_codegen::custom::LaunchSize;
use ndfuse_core::array::broadcast_shapes;
use ndfuse_core::{Axes, DType, Dims, Error, Order, Result, View};

use crate::arguments::{Arguments, Value, dtypes};
use crate::nest::{self, Nest, Variant, Writer};
use crate::parameters::{self, Parameter, Type, dtype_named};
use crate::program::{Program, Programs, Target, value_type};
use crate::text::Text;

/// The room for a total whose type is the user's own.
const MOST_TOTAL_BYTES: usize = 64;
/// The threads of a GPU that read memory together.
const NEIGHBOURS: usize = 32;
/// How many values a thread combines in one pass. Short runs also keep float sums accurate.
const GPU_RUN: usize = 64;
const PROCESSOR_RUN: usize = 1024;

/// The texts that define a reduction.
#[derive(Clone, Copy, Default)]
pub struct ReductionSource<'a> {
    pub name: &'a str,
    pub inputs: &'a str,
    pub outputs: &'a str,
    pub map: &'a str,
    pub reduce: &'a str,
    pub post_map: &'a str,
    pub identity: &'a str,
    /// If it is empty, the type of the first output.
    pub reduce_type: &'a str,
    pub preamble: &'a str,
}

pub struct Reduction {
    name: String,
    parameters: Vec<Parameter>,
    first_output: usize,
    /// The preamble, the type, the identity, the map, the reduction and the last map.
    texts: [Text; 6],
    /// The type of a total, unless that is the user's own.
    total: Option<Type>,
    programs: Programs<Variant>,
}

impl Reduction {
    pub fn new(source: ReductionSource<'_>) -> Result<Reduction> {
        let (inputs, outputs) = (parameters::parse(source.inputs, false)?, parameters::parse(source.outputs, true)?);
        let (first_output, mut parameters) = (inputs.len(), [inputs, outputs].concat());
        let [mut map, mut post_map] =
            [Text::new("map_expr", source.map)?, Text::new("post_map_expr", source.post_map)?];
        parameters::resolve(&mut parameters, &mut [&mut map, &mut post_map])?;
        let outputs = &parameters[first_output..];
        if outputs.is_empty() || outputs.iter().any(|output| output.is_raw || output.name == "a") {
            return Err(Error::Value("a reduction needs an output, and none may be raw or be called 'a'".into()));
        }
        let mut texts = [
            Text::new("preamble", source.preamble)?,
            Text::new("reduce_type", source.reduce_type)?,
            Text::new("identity", source.identity)?,
            map,
            Text::new("reduce_expr", source.reduce)?,
            post_map,
        ];
        for text in &mut texts {
            text.replace_all(&["_in_ind", ".", "size", "(", ")"], "(_size * _outputs)");
            text.replace_all(&["_out_ind", ".", "size", "(", ")"], "((_i64)_outputs)");
        }
        let total = match source.reduce_type.trim() {
            "" => Some(outputs[0].kind),
            name => dtype_named(name).map(Type::Fixed),
        };
        Ok(Reduction {
            name: source.name.into(),
            parameters,
            first_output,
            texts,
            total,
            programs: Programs::default(),
        })
    }

    /// The positions of the outputs among the parameters.
    pub fn outputs(&self) -> impl Iterator<Item = usize> {
        self.first_output..self.parameters.len()
    }

    /// Runs the kernel along these axes, or all, and gives its outputs, of which it makes those that have no argument.
    ///
    /// # Safety
    /// The user's code stays inside its arrays.
    pub unsafe fn call(
        &self,
        target: Target<'_>,
        given: &[Value],
        axes: Option<&[isize]>,
        keeps_axes: bool,
    ) -> Result<Vec<View>> {
        let (on, parameters) = (target.on, &self.parameters[..]);
        let dtypes = dtypes(&self.name, parameters, given)?;
        let inputs = nest::broadcast(parameters, given).filter(|(parameter, _)| !parameter.is_output);
        let shape = broadcast_shapes(inputs.map(|(_, view)| view.shape()))?;
        let (folded, all) = (Axes::parse(axes, shape.len())?, nest::all_axes(shape.len()));
        let (walked, kept): (Dims<usize>, Dims<usize>) = all.iter().copied().partition(|&axis| folded.contains(axis));
        let result_axes = if keeps_axes { &all } else { &kept };
        let result: Dims<usize> =
            result_axes.iter().map(|&axis| if folded.contains(axis) { 1 } else { shape[axis] }).collect();
        let arguments =
            Arguments::new(on, parameters, given, &dtypes, &result, |dtype| on.empty(dtype, &result, Order::C))?;
        let (values, outputs, count) = (&arguments.values, result.iter().product::<usize>(), folded.count_in(&shape));
        if outputs == 0 {
            return arguments.finish(on);
        }
        let stride = |at: usize, axis| match values[at].view().filter(|_| !parameters[at].is_raw) {
            Some(view) if at < self.first_output => view.layout().broadcast_stride(axis, shape.len()),
            Some(view) if !folded.contains(axis) => {
                result_axes.iter().position(|&own| own == axis).map_or(0, |own| view.layout().strides[own])
            }
            _ => 0,
        };
        let nest = Nest::new(&shape, [&kept, &walked], values.len(), stride);
        let total = self.total.map(|total| match total {
            Type::Fixed(dtype) => dtype,
            Type::Generic(_) => dtypes[self.first_output],
        });
        let variant = nest.variant(&target, parameters, &dtypes, values);
        let source = self.programs.get(variant, |variant| self.write(variant, total));
        let program = Program { name: &self.name, source, texts: &self.texts.each_ref() };

        let (threads, total_bytes) = (target.threads(), total.map_or(MOST_TOTAL_BYTES, |dtype| dtype.size().max(4)));
        let (mut length, mut earlier, mut keeps_neighbours) = (count, None, nest.keeps_neighbours());
        loop {
            let neighbours =
                if keeps_neighbours { outputs.next_power_of_two().min(NEIGHBOURS).min(threads) } else { 1 };
            let lanes = length.next_power_of_two().min(threads / neighbours);
            let (width, chunk) = (threads / lanes, lanes * if threads == 1 { PROCESSOR_RUN } else { GPU_RUN });
            let parts = length.div_ceil(chunk).max(1);
            let totals =
                (parts > 1).then(|| on.empty(DType::U8, &[parts, outputs, total_bytes], Order::C)).transpose()?;
            let mut arrays = nest::arrays(parameters, values);
            // A pass that has no use for partial totals is given any array in their place.
            let any = arrays[arrays.len() - 1];
            arrays.push(earlier.as_ref().map_or(any, |earlier| (earlier, false)));
            arrays.push(totals.as_ref().map_or(any, |totals| (totals, true)));
            let lane_step = if keeps_neighbours { width } else { 1 };
            let own = [count, outputs, length, chunk, parts, lanes, lane_step, usize::from(earlier.is_some())];
            let size = LaunchSize::linear(parts * outputs.div_ceil(width), threads);
            // SAFETY: the program and the words follow from one nest, which stays inside the views. Each part has room
            // for its totals, and the caller vouches for the rest.
            unsafe { target.launch(&program, size, &arrays, &nest.words(&own, values)) }?;
            if totals.is_none() {
                return arguments.finish(on);
            }
            (length, earlier, keeps_neighbours) = (parts, totals, true);
        }
    }

    fn write(&self, variant: &Variant, total: Option<DType>) -> String {
        let (writer, language, threads) =
            (Writer { variant, parameters: &self.parameters }, variant.language, variant.threads);
        let [preamble, own_type, identity, map, reduce, post_map] = &self.texts;
        let [identity, map, reduce] = [identity, map, reduce].map(|text| text.placed(language, ";"));
        let total = total.map_or_else(|| own_type.placed(language, ""), value_type);
        let (head, scalars) = (writer.head(preamble, &self.texts.each_ref()), writer.scalars());
        let open = writer.open("_GLOBAL const _Total* _earlier, _GLOBAL _Total* _totals, ");
        let combine =
            |value: &str| format!("{{\n_Total a = _total, b = {value};\n_Total _both = {reduce}_total = _both;\n}}\n");
        let each = format!("{}_Total _mapped = {map}{}", writer.loads(false, "_at"), combine("_mapped"));
        let (keep, walk) = (writer.keep("_out"), writer.walk("_lanes", &each));
        let (from_earlier, from_lane) = (combine("_earlier[_next * _outputs + _out]"), combine("_shared[_other]"));
        let (outputs, post_map) = (writer.loads(true, "_base"), writer.statements(post_map, "_base"));
        let (lanes, across_lanes) = match threads {
            1 => ("1", String::new()),
            _ => (
                "(_int)_w._v[5]",
                format!(
                    "_LOCAL _Total _shared[{threads}];
for (_int _half = _lanes / 2; _half > 0; _half /= 2) {{
if (_lane >= _half && _lane < 2 * _half) _shared[_thread] = _total;
__syncthreads();
const _int _other = _thread + _half * _lane_step;
if (_lane < _half) {from_lane}}}
"
                ),
            ),
        };
        format!(
            "{head}typedef {total} _Total;
typedef char _reduce_type_must_fit_{MOST_TOTAL_BYTES}_bytes[sizeof(_Total) <= {MOST_TOTAL_BYTES} ? 1 : -1];
{open}{scalars}const _int _outputs = (_int)_w._v[1], _count = (_int)_w._v[2], _chunk = (_int)_w._v[3];
const _int _lanes = {lanes}, _lane_step = (_int)_w._v[6], _width = {threads} / _lanes, _thread = (_int)_THREAD;
const _int _lane = _thread / _lane_step % _lanes, _slot = _lane_step == _width ? _thread % _width : _thread / _lanes;
const _int _blocks = (_outputs + _width - 1) / _width;
const _int _part = (_int)_GROUP / _blocks, _out = (_int)_GROUP % _blocks * _width + _slot;
_Total _total = {identity}if (_out < _outputs) {{
{keep}const _int _begin = _part * _chunk, _end = _count - _begin < _chunk ? _count : _begin + _chunk;
_int _next = _begin + _lane;
if (_w._v[7]) {{
for (; _next < _end; _next += _lanes) {from_earlier}}} else {walk}}}
{across_lanes}if (_out >= _outputs || _lane > 0) return;
if (_w._v[4] > 1) {{
_totals[_part * _outputs + _out] = _total;
}} else {{
{outputs}_Total a = _total;
{post_map}}}
}}
"
        )
    }
}
