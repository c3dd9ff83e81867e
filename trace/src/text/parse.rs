//! Reading statements from text.

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::{DType, Dims, Index, Layout};

use super::cursor::{Cursor, Parsed};
use super::number::parse_number;
use crate::check::{Scope, is_name};
use crate::error::Position;
use crate::format::{
    Array, EXCEPTIONS, Expected, MOST_VALUE_BYTES, Operand, Operation, Statement, Type, View, Window, check_version,
};
use crate::operation::Verb;

const SQUARE: [char; 2] = ['[', ']'];

pub struct Reader<'a>(Cursor<'a>);

impl<'a> Reader<'a> {
    /// Reads the header.
    pub fn new(text: &'a str) -> Parsed<Reader<'a>> {
        let mut cursor = Cursor::new(text);
        cursor.skip_blank_lines();
        cursor.word("'ndfuse 1', with which bytecode begins", |word| (word == "ndfuse").then_some(()))?;
        let at_version = cursor;
        check_version(cursor.integer("a version")?).map_err(|message| at_version.error(message))?;
        cursor.end_line()?;
        Ok(Reader(cursor))
    }

    /// The scope gives meaning to slices and numbers.
    pub fn statement(&mut self, scope: &Scope) -> Parsed<(Statement, Position)> {
        let cursor = &mut self.0;
        if cursor.peek().is_none() {
            return Err(cursor.error("the file is cut short: its last line must be 'end'"));
        }
        let (position, statement) = (cursor.position(), statement(cursor, scope)?);
        cursor.end_line()?;
        if matches!(statement, Statement::End) && cursor.peek().is_some() {
            return Err(cursor.error("there is more after the end"));
        }
        Ok((statement, position))
    }
}

fn statement(cursor: &mut Cursor<'_>, scope: &Scope) -> Parsed<Statement> {
    let start = *cursor;
    let keyword = cursor.word("a statement", Some)?;
    Ok(match keyword {
        _ if matches!(cursor.peek(), Some('=' | '[' | '{')) => {
            *cursor = start;
            let (out, dtype) = view(cursor, scope)?;
            cursor.expect('=')?;
            Statement::Update(out, operation(cursor, dtype, scope)?)
        }
        "new" => {
            let (name, (dtype, shape)) = (name(cursor)?, type_and_shape(cursor)?);
            let strides = cursor.option("strides").then(|| integers(cursor, "a stride")).transpose()?;
            let operation = cursor.eat('=').then(|| operation(cursor, dtype.0, scope)).transpose()?;
            Statement::New(Array { name, dtype, shape, strides }, operation)
        }
        "write" => {
            let (view, dtype) = view(cursor, scope)?;
            cursor.expect('=')?;
            Statement::Write(view, values(cursor, dtype)?)
        }
        "read" | "claim" => {
            let (view, dtype) = view(cursor, scope)?;
            let expected = if cursor.eat('=') {
                Expected::Values(values(cursor, dtype)?)
            } else if cursor.option("digest") {
                Expected::Digest(cursor.word("a digest", |word| parse_number(word, DType::U64))? as u64)
            } else {
                Expected::Unknown
            };
            Statement::Read { view, claim: keyword == "claim", expected }
        }
        "free" => Statement::Free(name(cursor)?),
        "flush" => Statement::Flush,
        "at" => {
            let file = (cursor.peek() == Some('"')).then(|| cursor.quoted()).transpose()?;
            Statement::At(file, cursor.integer("a line number")?)
        }
        "set" => setting(cursor)?,
        "end" => Statement::End,
        _ => return Err(start.expected("new, write, read, claim, free, flush, at, set, end or an assignment")),
    })
}

fn setting(cursor: &mut Cursor<'_>) -> Parsed<Statement> {
    if cursor.option("eager_below") {
        Ok(Statement::EagerBelow(cursor.integer("a number of elements")?))
    } else if cursor.option("urgent") {
        Ok(Statement::Urgent(cursor.word("true or false", |word| word.parse().ok())?))
    } else if cursor.option("watch") {
        let (mut bits, bit) = (0, |word| EXCEPTIONS.iter().position(|&(name, _)| name == word));
        cursor.list(SQUARE, EXCEPTIONS.len(), |cursor| {
            cursor.word("divide, overflow, underflow or invalid", bit).map(|bit| bits |= 1 << bit)
        })?;
        Ok(Statement::Watch(bits))
    } else {
        Err(cursor.expected("eager_below=, urgent= or watch="))
    }
}

fn operation(cursor: &mut Cursor<'_>, out: DType, scope: &Scope) -> Parsed<Operation> {
    let start = *cursor;
    let mut operation = Operation { name: cursor.word("an operation", Some)?.into(), ..Operation::default() };
    let verb = Verb::named(&operation.name).map_err(|message| start.error(message))?;
    // A number's type may depend on what comes after it, so it is read last.
    let (mut types, mut inputs, mut key, mut call) = (Vec::new(), Vec::new(), None, None);
    cursor.list(['(', ')'], 8, |cursor| {
        let here = *cursor;
        let repeated = if cursor.option("dtype") {
            operation.dtype.replace(dtype(cursor)?).is_some()
        } else if cursor.option("axes") {
            operation.axes.replace(integers(cursor, "an axis")?).is_some()
        } else if cursor.option("key") {
            key.replace(cursor.integer("a key")?).is_some()
        } else if cursor.option("call") {
            call.replace(cursor.integer("the number of a call")?).is_some()
        } else {
            let array = is_name(cursor.peek_word()).then(|| view(cursor, scope)).transpose()?;
            if array.is_none() {
                cursor.word("an array or a number", Some)?;
            }
            types.push(array.as_ref().map(|&(_, dtype)| dtype));
            inputs.push(array.map(|(view, _)| view).ok_or(here));
            false
        };
        if repeated { Err(here.error("this option is given twice")) } else { Ok(()) }
    })?;
    if key.is_some() != call.is_some() {
        return Err(start.error("key= and call= go together"));
    }
    operation.draw = key.zip(call);
    let computed_in = verb.computing_type(operation.dtype.map(|dtype| dtype.0), &types, out);
    let computed_in = computed_in.map_err(|message| start.error(message))?;
    for (position, input) in inputs.into_iter().enumerate() {
        operation.inputs.push(match input {
            Ok(view) => Operand::Array(view),
            Err(mut word) => {
                let dtype = verb.scalar_type(position, computed_in).map_err(|message| word.error(message))?;
                Operand::Scalar(Type(dtype), number(&mut word, dtype)?)
            }
        });
    }
    Ok(operation)
}

fn view(cursor: &mut Cursor<'_>, scope: &Scope) -> Parsed<(View, DType)> {
    let (start, array) = (*cursor, name(cursor)?);
    let whole = &scope.array(&array).map_err(|message| start.error(message))?.layout;
    let window = match cursor.peek() {
        Some('[') => {
            let mut indices = Vec::new();
            cursor.list(SQUARE, 2 * MAX_AXES, |cursor| index(cursor).map(|index| indices.push(index)))?;
            Some(whole.indexed_by(&indices).map_err(|error| start.error(error.to_string()))?.into())
        }
        Some('{') => Some(window(cursor)?),
        _ => None,
    };
    let (dtype, view) = (window.as_ref().map_or(whole.dtype, |window| window.dtype.0), View { array, window });
    scope.place(&view).map_err(|message| start.error(message))?;
    Ok((view, dtype))
}

fn index(cursor: &mut Cursor<'_>) -> Parsed<Index> {
    let bound =
        |cursor: &mut Cursor<'_>| (!cursor.peek_word().is_empty()).then(|| cursor.integer("an index")).transpose();
    let named = |word| [("None", Index::NewAxis), ("...", Index::Ellipsis)].into_iter().find(|&(name, _)| name == word);
    if named(cursor.peek_word()).is_some() {
        return cursor.word("an index", named).map(|(_, index)| index);
    }
    let start = bound(cursor)?;
    if !cursor.eat(':') {
        return start.map(Index::At).ok_or_else(|| cursor.expected("an index"));
    }
    let stop = bound(cursor)?;
    let step = if cursor.eat(':') { bound(cursor)? } else { None };
    Ok(Index::Range { start, stop, step: step.unwrap_or(1) })
}

fn window(cursor: &mut Cursor<'_>) -> Parsed<Window> {
    let (start, mut window) = (*cursor, None::<Window>);
    cursor.list(['{', '}'], 3, |cursor| {
        match &mut window {
            None => window = Some(type_and_shape(cursor).map(|(dtype, shape)| Layout::dense(dtype.0, &shape).into())?),
            Some(window) if cursor.option("offset") => window.offset = cursor.integer("an offset")?,
            Some(window) if cursor.option("strides") => window.strides = integers(cursor, "a stride")?,
            Some(_) => return Err(cursor.expected("offset= or strides=")),
        }
        Ok(())
    })?;
    window.ok_or_else(|| start.error("a view in braces needs a type and a shape"))
}

fn values(cursor: &mut Cursor<'_>, dtype: DType) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    cursor.list(SQUARE, MOST_VALUE_BYTES / dtype.size(), |cursor| {
        number(cursor, dtype).map(|bits| bytes.extend(&bits.to_le_bytes()[..dtype.size()]))
    })?;
    Ok(bytes)
}

fn number(cursor: &mut Cursor<'_>, dtype: DType) -> Parsed<u128> {
    let parsed = cursor.word("", |word| parse_number(word, dtype));
    parsed.map_err(|_| cursor.expected(&format!("a value of {dtype}")))
}

fn name(cursor: &mut Cursor<'_>) -> Parsed<String> {
    cursor.word("a name", |word| is_name(word).then(|| word.into()))
}

fn dtype(cursor: &mut Cursor<'_>) -> Parsed<Type> {
    cursor.word("a type, such as float64", Type::named)
}

fn type_and_shape(cursor: &mut Cursor<'_>) -> Parsed<(Type, Dims<usize>)> {
    Ok((dtype(cursor)?, integers(cursor, "a length")?))
}

fn integers<T: std::str::FromStr>(cursor: &mut Cursor<'_>, wanted: &str) -> Parsed<Dims<T>> {
    let mut all = Dims::new();
    cursor.list(SQUARE, MAX_AXES, |cursor| cursor.integer(wanted).map(|one| all.push(one)))?;
    Ok(all)
}
