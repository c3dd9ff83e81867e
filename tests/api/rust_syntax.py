"""Writes the types and bounds in rustdoc's JSON as Rust. A kind of node that is unknown is an error."""

from collections.abc import Callable
from typing import Any

Node = dict[str, Any]


def tagged(node: Node | str) -> tuple[str, Any]:
    """Return the variant of one of rustdoc's enums, and its contents."""
    return (node, None) if isinstance(node, str) else next(iter(node.items()))


def _angled(parts: list[str]) -> str:
    return f"<{', '.join(parts)}>" if parts else ""


class Syntax:
    def __init__(self, name_of: Callable[[Node], str]) -> None:
        self._name_of = name_of

    def path(self, path: Node) -> str:
        return self._name_of(path) + self._arguments(path["args"])

    def _arguments(self, arguments: Node | None) -> str:
        match tagged(arguments or {"angle_bracketed": {"args": [], "constraints": []}}):
            case "angle_bracketed", {"args": plain, "constraints": constraints}:
                return _angled([*map(self._term, plain), *map(self._constraint, constraints)])
            case "parenthesized", {"inputs": inputs, "output": output}:
                return self._call(map(self.type, inputs), output)
        raise NotImplementedError(arguments)

    def _call(self, inputs: Any, output: Node | None) -> str:
        return f"({', '.join(inputs)})" + (f" -> {self.type(output)}" if output else "")

    def _term(self, term: Node) -> str:
        kind, value = tagged(term)
        return self.type(value) if kind == "type" else value if kind == "lifetime" else value["expr"]

    def _constraint(self, constraint: Node) -> str:
        kind, value = tagged(constraint["binding"])
        return constraint["name"] + (f" = {self._term(value)}" if kind == "equality" else f": {self.bounds(value)}")

    def type(self, node: Node) -> str:
        match tagged(node):
            case "primitive" | "generic", name:
                return str(name)
            case "resolved_path", path:
                return self.path(path)
            case "tuple", members:
                return f"({', '.join(map(self.type, members))}{',' * (len(members) == 1)})"
            case "slice", element:
                return f"[{self.type(element)}]"
            case "array", {"type": element, "len": length}:
                return f"[{self.type(element)}; {length}]"
            case "borrowed_ref", {"lifetime": lifetime, "is_mutable": is_mutable, "type": target}:
                return f"&{lifetime + ' ' if lifetime else ''}{'mut ' * is_mutable}{self.type(target)}"
            case "raw_pointer", {"is_mutable": is_mutable, "type": target}:
                return f"*{'mut' if is_mutable else 'const'} {self.type(target)}"
            case "impl_trait", bounds:
                return f"impl {self.bounds(bounds)}"
            case "dyn_trait", {"traits": traits, "lifetime": lifetime}:
                return "dyn " + " + ".join(filter(None, [*(self.path(each["trait"]) for each in traits), lifetime]))
            case "qualified_path", {"self_type": owner, "name": name}:
                return f"{self.type(owner)}::{name}"
            case "function_pointer", function:
                return self.function({**function, "generics": {"params": [], "where_predicates": []}})
        raise NotImplementedError(node)

    def bounds(self, bounds: list[Node]) -> str:
        def bound(node: Node) -> str:
            match tagged(node):
                case "trait_bound", {"trait": trait, "modifier": modifier}:
                    return "?" * (modifier == "maybe") + self.path(trait)
                case "outlives", lifetime:
                    return str(lifetime)
                case "use", captured:
                    return f"use<{', '.join(tagged(each)[1] for each in captured)}>"
            raise NotImplementedError(node)

        return " + ".join(map(bound, bounds))

    def parameters(self, generics: Node) -> str:
        parts = []
        for parameter in generics["params"]:
            name, (kind, details) = parameter["name"], tagged(parameter["kind"])
            if kind == "const":
                parts.append(f"const {name}: {self.type(details['type'])}")
            elif kind == "lifetime":
                parts.append(": ".join([name, *details["outlives"]]))
            elif not details["is_synthetic"]:
                default = f" = {self.type(details['default'])}" if details["default"] else ""
                parts.append(name + (f": {self.bounds(details['bounds'])}" if details["bounds"] else "") + default)
        return _angled(parts)

    def where(self, generics: Node) -> str:
        def predicate(node: Node) -> str:
            match tagged(node):
                case "bound_predicate", {"type": bounded, "bounds": bounds}:
                    return f"{self.type(bounded)}: {self.bounds(bounds)}"
                case "lifetime_predicate", {"lifetime": lifetime, "outlives": others}:
                    return f"{lifetime}: {' + '.join(others)}"
            raise NotImplementedError(node)

        predicates = ", ".join(map(predicate, generics["where_predicates"]))
        return predicates and f" where {predicates}"

    def function(self, function: Node) -> str:
        """Parameters' names are left out, since no program depends on them."""
        header, signature, generics = function["header"], function["sig"], function["generics"]
        words = [word for word in ("const", "async", "unsafe") if header[f"is_{word}"]]
        if (abi := tagged(header["abi"])[0]) != "Rust":
            words.append(f'extern "{abi}"')
        inputs = [
            self.type(kind).replace("Self", "self") if name == "self" else self.type(kind)
            for name, kind in signature["inputs"]
        ]
        call = self._call(inputs, signature["output"])
        return " ".join([*words, "fn"]) + self.parameters(generics) + call + self.where(generics)
