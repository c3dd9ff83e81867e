//! Reads the text of a module.

use std::collections::HashMap;
use std::ops::Range;

use crate::Result;
use crate::memory::{DATA, DYNAMIC_SHARED, LOCAL, PARAMETERS};
use crate::module::{DISCARDED, FIRST_DECLARED, Instruction, Modifier, Module, Opcode, Operand, Type};

/// Words, numbers and single marks, without comments and strings.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_%$.".contains(c);
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.extend(Some(&rest[..length]).filter(|token| !token.starts_with("//") && first != '"'));
        rest = rest[length..].trim_start();
    }
    tokens
}

#[derive(Default)]
struct Function {
    start: usize,
    /// The local bytes of its parameters, and of its results.
    lists: [Vec<Range<usize>>; 2],
}

#[derive(Default)]
struct Parser<'t> {
    tokens: &'t [&'t str],
    module: Module,
    scopes: Vec<HashMap<String, Operand>>,
    functions: HashMap<&'t str, Function>,
    labels: HashMap<&'t str, usize>,
    tables: HashMap<&'t str, Vec<&'t str>>,
    /// Each instruction that names a label, a table or a function, which may come later.
    unresolved: Vec<(usize, &'t str)>,
}

pub fn module(text: &str) -> Result<Module> {
    let tokens = tokens(text);
    let special =
        ["%tid", "%ntid", "%ctaid", "%nctaid"].map(|name| ["x", "y", "z"].map(|axis| format!("{name}.{axis}")));
    let named = special.into_iter().flatten().zip(1..).chain([("_".into(), DISCARDED)]);
    let scopes = vec![named.map(|(name, register)| (name, Operand { register, ..Operand::default() })).collect()];
    let mut parser = Parser { tokens: &tokens, scopes, ..Parser::default() };
    parser.module.registers = FIRST_DECLARED;
    while !parser.tokens.is_empty() {
        let context = parser.tokens.iter().take_while(|&&token| token != ";").take(24).copied();
        parser.statement().map_err(|cause| format!("{cause}, in '{}'", context.collect::<Vec<_>>().join(" ")))?;
    }
    parser.resolve()
}

impl<'t> Parser<'t> {
    fn peek(&self) -> &'t str {
        self.tokens.first().copied().unwrap_or("")
    }

    fn next(&mut self) -> Result<&'t str> {
        self.tokens.split_off_first().copied().ok_or_else(|| "the text ends".into())
    }

    fn takes(&mut self, token: &str) -> bool {
        self.peek() == token && self.next().is_ok()
    }

    /// The items up to a closing mark, with commas between them.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.takes(end) {
            items.push(item(self)?);
            self.takes(",");
        }
        Ok(items)
    }

    fn list_in_brackets<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.takes("(") { self.list(")", item) } else { Ok(Vec::new()) }
    }

    /// A float is written as its bits.
    fn number(&mut self) -> Result<u64> {
        let (is_negative, token) = (self.takes("-"), self.next()?);
        let digits = token.trim_end_matches('U');
        let hexadecimal = ["0x", "0f", "0F", "0d", "0D"].iter().find_map(|prefix| digits.strip_prefix(prefix));
        let number = hexadecimal.map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16));
        number.map(|n| if is_negative { n.wrapping_neg() } else { n }).map_err(|_| format!("'{token}' is no number"))
    }

    fn define(&mut self, name: String, operand: Operand) {
        self.scopes.last_mut().expect("the module's scope stays").insert(name, operand);
    }

    fn statement(&mut self) -> Result<()> {
        if self.tokens.get(1) == Some(&":") {
            let (label, _) = (self.next()?, self.next()?);
            if self.takes(".branchtargets") {
                let targets = self.list(";", Self::next)?;
                self.tables.insert(label, targets);
            }
            self.labels.insert(label, self.module.code.len());
            return Ok(());
        } else if !self.peek().starts_with(['.', '{', '}', ';']) {
            return self.instruction();
        }
        match self.next()? {
            ".version" | ".target" | ".address_size" => _ = self.next()?,
            ".visible" | ".weak" | ".extern" | ".pragma" | ";" => {}
            "{" => self.scopes.push(HashMap::new()),
            "}" if self.scopes.len() > 1 => _ = self.scopes.pop(),
            word @ (".entry" | ".func") => self.function(word == ".entry")?,
            space @ (".global" | ".const" | ".shared" | ".local" | ".param") => _ = self.variable(space)?,
            word if word.starts_with(".reg") => self.registers()?,
            word => return Err(format!("'{word}' is not known")),
        }
        Ok(())
    }

    fn registers(&mut self) -> Result<()> {
        while self.peek().starts_with('.') {
            self.next()?;
        }
        let names = self.list(";", |parser| {
            let stem = parser.next()?;
            if !parser.takes("<") {
                return Ok(vec![stem.to_owned()]);
            }
            let (count, _) = (parser.number()?, parser.next()?);
            Ok((0..count).map(|number| format!("{stem}{number}")).collect())
        })?;
        for name in names.into_iter().flatten() {
            self.define(name, Operand { register: self.module.registers, ..Operand::default() });
            self.module.registers += 1;
        }
        Ok(())
    }

    /// Returns its place in its space. A kernel's parameters have the space `kernel`.
    fn variable(&mut self, space: &str) -> Result<Range<usize>> {
        let mut element = 1;
        while let Some(word) = self.peek().strip_prefix('.') {
            self.next()?;
            element = Type::named(word).map_or(element, Type::bytes);
            if word == "align" {
                self.number()?;
            }
        }
        let name = self.next()?;
        let extent = if self.takes("[") { self.list("]", Self::number)?.pop() } else { Some(1) };
        let values = if self.takes("=") && self.takes("{") { self.list("}", Self::number)? } else { Vec::new() };
        let module = &mut self.module;
        let after =
            |end: usize| end.next_multiple_of(16)..end.next_multiple_of(16) + element * extent.unwrap_or(0) as usize;
        let (origin, place) = match space {
            ".shared" if extent.is_none() => (DYNAMIC_SHARED, 0..0),
            ".shared" => (0, after(module.shared_bytes)),
            ".local" | ".param" => (LOCAL, after(module.local_bytes)),
            "kernel" => (PARAMETERS, after(module.parameters.last().map_or(0, |last| last.end))),
            _ => (DATA, after(module.data.len())),
        };
        match origin {
            0 => module.shared_bytes = place.end,
            LOCAL => module.local_bytes = place.end,
            PARAMETERS => module.parameters.push(place.clone()),
            DATA => {
                module.data.resize(place.start, 0);
                module.data.extend(values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(element)));
                module.data.resize(place.end, 0);
            }
            _ => {}
        }
        self.define(name.into(), Operand { number: origin + place.start as u64, ..Operand::default() });
        Ok(place)
    }

    fn function(&mut self, is_kernel: bool) -> Result<()> {
        self.scopes.push(HashMap::new());
        let parameter =
            |parser: &mut Self| parser.next().and(parser.variable(if is_kernel { "kernel" } else { ".param" }));
        let (results, name) = (self.list_in_brackets(parameter)?, self.next()?);
        let function = Function { start: self.module.code.len(), lists: [self.list_in_brackets(parameter)?, results] };
        loop {
            match self.next()? {
                ".maxntid" => self.module.most_threads = Some(self.number()?),
                // It is only declared here.
                ";" => {
                    self.scopes.pop();
                    return Ok(());
                }
                "{" => break,
                _ => {}
            }
        }
        self.module.entry = if is_kernel { function.start } else { self.module.entry };
        self.functions.insert(name, function);
        Ok(())
    }

    fn operand(&mut self) -> Result<Operand> {
        let (is_address, is_negated) = (self.takes("["), self.takes("!"));
        let mut operand = if self.peek().starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            Operand { number: self.number()?, ..Operand::default() }
        } else {
            let name = self.next()?;
            *self
                .scopes
                .iter()
                .rev()
                .find_map(|scope| scope.get(name))
                .ok_or_else(|| format!("'{name}' is not declared"))?
        };
        if self.takes("+") {
            operand.number = operand.number.wrapping_add(self.number()?);
        }
        if is_address {
            self.next()?;
        }
        Ok(Operand { is_negated, ..operand })
    }

    fn instruction(&mut self) -> Result<()> {
        let text = self.tokens.iter().take_while(|&&token| token != ";").copied().collect::<Vec<_>>().join(" ");
        let guard = if self.takes("@") { Some(self.operand()?) } else { None };
        let mut words = self.next()?.split('.');
        let opcode = words.next().and_then(Opcode::named).ok_or("the instruction is not known")?;
        let (mut types, mut modifiers) = (Vec::new(), 0);
        for word in words {
            match (Type::named(word), Modifier::named(word)) {
                (Some(named), _) => types.push(named),
                (_, Some(modifier)) => modifiers |= 1 << modifier as u32,
                _ => return Err(format!("'{word}' is not known")),
            }
        }
        let types = [types.first(), types.last()].map(|named| named.copied().unwrap_or_default());
        let (operands, vector, targets, copies) = Default::default();
        let mut made =
            Instruction { opcode, guard, modifiers, types, operands, vector, vector_at: 0, targets, copies, text };
        match opcode {
            Opcode::Bra | Opcode::Brx | Opcode::Call => self.destination(&mut made)?,
            _ => self.operands(&mut made)?,
        }
        self.module.code.push(made);
        Ok(())
    }

    fn operands(&mut self, made: &mut Instruction) -> Result<()> {
        let mut at = 0;
        self.list(";", |parser| {
            if parser.takes("{") {
                (made.vector, made.vector_at) = (parser.list("}", Self::operand)?, at);
            } else {
                *made.operands.get_mut(at).ok_or("it has too many operands")? = parser.operand()?;
            }
            // The second result of a comparison.
            if parser.takes("|") {
                made.vector = vec![parser.operand()?];
            }
            at += 1;
            Ok(())
        })
        .map(drop)
    }

    fn destination(&mut self, made: &mut Instruction) -> Result<()> {
        let place = |parser: &mut Self| Ok((0..0, parser.operand()?.number.wrapping_sub(LOCAL) as usize));
        if made.opcode == Opcode::Brx {
            made.operands[0] = self.operand()?;
        }
        made.copies[1] = self.list_in_brackets(place)?;
        self.takes(",");
        let name = self.next()?;
        self.unresolved.push((self.module.code.len(), name));
        self.takes(",");
        made.copies[0] = self.list_in_brackets(place)?;
        Ok(())
    }

    fn resolve(mut self) -> Result<Module> {
        for (at, name) in self.unresolved {
            let (instruction, unknown) = (&mut self.module.code[at], || format!("'{name}' is not defined"));
            if instruction.opcode != Opcode::Call {
                let labels = self.tables.get(name).map_or(std::slice::from_ref(&name), Vec::as_slice);
                let targets = labels.iter().map(|label| self.labels.get(label).copied());
                instruction.targets = targets.collect::<Option<_>>().ok_or_else(unknown)?;
                continue;
            }
            let Function { start, lists: [parameters, results] } = self.functions.get(name).ok_or_else(unknown)?;
            instruction.targets = vec![*start];
            for (copy, parameter) in instruction.copies[0].iter_mut().zip(parameters) {
                *copy = (copy.1..copy.1 + parameter.len(), parameter.start);
            }
            instruction.copies[1].iter_mut().zip(results).for_each(|(copy, result)| copy.0 = result.clone());
        }
        Ok(self.module)
    }
}
