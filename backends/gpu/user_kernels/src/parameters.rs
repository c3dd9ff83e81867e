//! Lists of parameters, such as `float32 x, T y, raw T z` and `float *a`, and what a kernel's code does with them.

use ndfuse_core::{DType, Error, Result};

use crate::text::{Text, Token, is_name};

pub(crate) const MOST_PARAMETERS: usize = 64;
const QUALIFIERS: [&str; 10] =
    ["const", "volatile", "restrict", "__restrict", "__restrict__", "global", "__global", "__constant", "raw", "*"];
const ASSIGNMENTS: [&str; 13] = ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Fixed(DType),
    /// A letter, which stands for one dtype in each call.
    Generic(char),
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub name: String,
    pub kind: Type,
    /// The code gets the whole array, and indexes it itself.
    pub is_raw: bool,
    pub is_output: bool,
    is_pointer: bool,
    is_const: bool,
}

/// One declaration, as C would write it.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub name: String,
    /// What comes before the name.
    pub words: Vec<String>,
}

impl Declaration {
    pub fn list(tokens: &[Token]) -> Result<Vec<Declaration>> {
        if tokens.is_empty() || matches!(tokens, [only] if only.word == "void") {
            return Ok(Vec::new());
        }
        let one = |tokens: &[Token]| {
            let mut words: Vec<String> = tokens.iter().map(|token| token.word.clone()).collect();
            if let [.., name, open, close] = &words[..]
                && (open.as_str(), close.as_str()) == ("[", "]")
            {
                words.splice(words.len() - 3.., ["*".into(), name.clone()]);
            }
            let written = words.join(" ");
            match words.pop().filter(|name| is_name(name) && !words.is_empty()) {
                Some(name) => Ok(Declaration { name, words }),
                None => Err(Error::Value(format!("a parameter needs a type and a name, as in 'T x', not '{written}'"))),
            }
        };
        tokens.split(|token| token.word == ",").map(one).collect()
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    /// Whether the value, or what a pointer points to, cannot be written.
    pub fn is_const(&self) -> bool {
        self.words.iter().take_while(|word| *word != "*").any(|word| word == "const" || word == "__constant")
    }

    pub fn type_name(&self) -> String {
        let words = self.words.iter().map(String::as_str).filter(|word| !QUALIFIERS.contains(word));
        words.collect::<Vec<_>>().join(" ")
    }
}

/// The dtype that NumPy, C or pygpu has this name for.
pub(crate) fn dtype_named(name: &str) -> Option<DType> {
    let name = name.strip_prefix("ga_").unwrap_or(name);
    let name = name.strip_suffix("_t").or(name.strip_suffix(" int")).unwrap_or(name);
    Some(match name.strip_prefix("signed ").unwrap_or(name) {
        "char" | "byte" => DType::I8,
        "short" => DType::I16,
        "int" | "signed" => DType::I32,
        "long" | "long long" | "ptrdiff" | "ssize" => DType::I64,
        "unsigned char" | "uchar" | "ubyte" => DType::U8,
        "unsigned short" | "ushort" => DType::U16,
        "unsigned" | "uint" => DType::U32,
        "unsigned long" | "unsigned long long" | "ulong" | "size" => DType::U64,
        "half" => DType::F16,
        "float" => DType::F32,
        "double" => DType::F64,
        other => return DType::ALL.into_iter().find(|dtype| dtype.name() == other),
    })
}

/// A list of parameters, which are all inputs or all outputs so far.
pub(crate) fn parse(list: &str, is_output: bool) -> Result<Vec<Parameter>> {
    let parameter = |declaration: Declaration| {
        let (name, type_name) = (declaration.name.clone(), declaration.type_name());
        let kind = match (dtype_named(&type_name), type_name.as_bytes()) {
            (Some(dtype), _) => Type::Fixed(dtype),
            (_, &[letter]) if letter.is_ascii_alphabetic() => Type::Generic(letter.into()),
            _ => {
                let known = "a dtype such as float32, a C type such as float, or one letter for any type";
                return Err(Error::Value(format!(
                    "parameter '{name}' has the type '{type_name}', which is not {known}"
                )));
            }
        };
        if name == "i" || name == "run" || name.starts_with('_') {
            let reserved = "'i', 'run' and names that start with '_' are reserved";
            return Err(Error::Value(format!("a parameter cannot be called '{name}': {reserved}")));
        }
        let (is_raw, is_pointer, is_const) = (declaration.has("raw"), declaration.has("*"), declaration.is_const());
        Ok(Parameter { name, kind, is_raw, is_output, is_pointer, is_const })
    };
    Declaration::list(&Text::new("parameters", list)?.tokens)?.into_iter().map(parameter).collect()
}

/// Checks a kernel's whole list, and rewrites its code in terms of the variables that the program declares. A pointer
/// that has no subscript but `[i]` stands for its element, and any other is raw.
pub(crate) fn resolve(parameters: &mut [Parameter], code: &mut [&mut Text]) -> Result<()> {
    if parameters.len() > MOST_PARAMETERS {
        return Err(Error::Value(format!(
            "a kernel takes at most {MOST_PARAMETERS} arguments, not {}",
            parameters.len()
        )));
    }
    for (at, parameter) in parameters.iter().enumerate() {
        if parameters[..at].iter().any(|earlier| earlier.name == parameter.name) {
            return Err(Error::Value(format!("two parameters are called '{}'", parameter.name)));
        }
    }
    for Parameter { name, is_raw, is_pointer, .. } in parameters {
        let is_indexed = |text: &Text| {
            text.uses(name).iter().any(|&at| text.at(at + 1) == "[" && !text.has_at(at + 1, &["[", "i", "]"]))
        };
        *is_raw |= *is_pointer && code.iter().any(|text| is_indexed(text));
        for text in code.iter_mut() {
            if *is_raw {
                text.replace_all(&[name, ".", "size", "(", ")"], &format!("_size_of_{name}"));
            } else if *is_pointer {
                text.replace_all(&[name, "[", "i", "]"], name);
            }
            text.close_gaps();
        }
    }
    Ok(())
}

impl Parameter {
    /// Makes this an output if the code assigns to it, or lets its address out.
    pub fn infer_output(&mut self, code: &Text) {
        let is_written = |&at: &usize| {
            let mut next = at + 1;
            if code.at(next) == "[" {
                next = code.closing(next).map_or(next, |close| close + 1);
            } else if self.is_raw {
                return true;
            }
            next += if code.at(next) == "." { 2 } else { 0 };
            let is_prefixed = match code.before(at) {
                "++" | "--" => true,
                "&" => matches!(code.before(at - 1), "(" | "," | "="),
                _ => false,
            };
            is_prefixed || ASSIGNMENTS.contains(&code.at(next))
        };
        self.is_output = !self.is_const && code.uses(&self.name).iter().any(is_written);
    }
}
