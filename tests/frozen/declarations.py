"""The public declarations of preprocessed headers, each with its types and defaults."""

import re
from collections import deque

TOKEN = re.compile(r'"[^"]*"|::|==|[\w.]+|\S')
SCOPE = re.compile(r'(?:template < > )?(?:typedef )?(?:(?:namespace|struct|class|union|enum)\b|extern "C"$)')


def own_text(preprocessed):
    parts = re.split(r'^# \d+ "(.*)".*\n', preprocessed, flags=re.MULTILINE)
    files = zip(parts[1::2], parts[2::2], strict=True)
    text = "".join(body for path, body in files if re.search(r"include/primjit/(?!unstable)", path))
    return text.replace('__attribute__((visibility("default")))', "")


def rest_of_group(tokens):
    taken, depth = [], 1
    while depth > 0:
        taken.append(tokens.popleft())
        depth += (taken[-1] in "({") - (taken[-1] in ")}")
    return taken


def of_nested(head, tokens):
    is_class = head[0] == "class"
    inner = list(of_scope(tokens, is_public=not is_class))
    name = " ".join(word for word in head if word not in ("typedef", "namespace", "struct", "class", "union"))
    if head[0] == "typedef" or not name:
        name = tokens.popleft()
    if "enum" not in head and name != "detail":
        yield from (each if name == 'extern "C"' else f"{name} {{ {each}" for each in inner)


def of_scope(tokens, is_public=True):
    """Consumes the tokens up to the scope's end. Only a constexpr function keeps its body."""
    head = []
    while tokens and (token := tokens.popleft()) != "}":
        found = []
        if token == ":" and head in (["public"], ["private"], ["protected"]):
            is_public = head[0] != "private"
        elif token == "{" and SCOPE.match(" ".join(head)):
            found = list(of_nested(head, tokens))
        elif token == "{" and "(" in head and head[-1] != "=":
            body = rest_of_group(tokens)
            signature = " ".join(head).split(") : ")[0].removesuffix(")").rstrip() + " )" * (head[-1] == ")")
            found = [" ".join([signature, "{", *body]) if "constexpr" in head else signature]
        elif token != ";":
            head += [token, *(rest_of_group(tokens) if token in "({" else [])]
            continue
        elif head and "reserved" not in head:
            found = [" ".join(head)]
        yield from found if is_public else []
        head = []


def declarations(preprocessed):
    for each in of_scope(deque(TOKEN.findall(own_text(preprocessed)))):
        without_limit = re.sub(r"(constexpr .* max_\w+) = .*", r"\1", each)
        yield re.sub(r" ?(::|[()<>\[\]{}]) ?| ([,*&;])", r"\1\2", without_limit)
