"""Hides passwords and tokens in text that is going to be stored or sent somewhere.

A secret is known by its name (`--api-key X`), by its place (`https://me:X@host`), or by its shape
(`ghp_X`). Mask a text before you cut or escape it, because either can hide what gives a secret
away. The time is linear: each pattern is bounded, or can begin only once in a run of characters.
"""

import json
import re
import shlex
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache

MASK = "***"

_PASSWORDS = ("password", "passwd", "passphrase", "sshpass", "requirepass", "密码", "口令")
_SECRET_ENDINGS = (
    *_PASSWORDS,
    *("passwords", "secret", "authorization", "cookie", "webhook", "webhookurl", "密钥", "令牌"),
    *("apikey", "apikeys", "accesskey", "secretkey", "privatekey", "authkey", "appkey"),
    *("accountkey", "licensekey", "masterkey", "encryptionkey", "subscriptionkey", "wandbkey"),
    *("dbpass", "dbpwd", "sqlpwd", "userpass", "smtppass", "mailpass", "redispass", "proxypass"),
)
_SUSPECT_WORDS = frozenset(
    {"key", "keys", "token", "secret", "secrets", "auth", "credential", "credentials", "pat", "sk"}
    | {"sig", "sign", "signature", "pass", "pwd", "jwt", "bearer", "ak", *_PASSWORDS}
)
# Before "token", these name a credential, however short it is.
_OF_A_SERVICE = frozenset(
    {"api", "access", "auth", "bearer", "refresh", "session", "secret", "private", "admin", "app"}
    | {"hf", "huggingface", "hub", "github", "gh", "gitlab", "wandb", "jupyter", "provider", "bot"}
)
# Before "token" or "pass", these name a part of a language model or of its training.
_OF_A_MODEL = frozenset(
    {"bos", "eos", "eot", "eod", "pad", "unk", "sep", "cls", "mask", "blank", "special", "class"}
    | {"start", "end", "stop", "first", "last", "next", "per", "max", "min", "num", "n", "new"}
    | {"image", "video", "audio", "placeholder", "initializer", "instance", "input", "output"}
    | {"task", "lang", "language", "target", "trigger", "concept", "unique", "padding", "unknown"}
    | {"forward", "backward", "second", "single", "multi", "low", "high", "band", "render"}
)
# Before "key", these name a key of a dictionary.
_OF_DATA = frozenset(
    {"metric", "label", "input", "output", "image", "text", "prompt", "response", "answer", "sort"}
    | {"model", "ckpt", "checkpoint", "state", "dict", "dataset", "target", "feature", "obs"}
)
_LONGEST_PASSWORD = 200
_SWITCHES = ("no", "use", "ask", "with", "without", "add")  # `--no-password FILE` takes no value

_NAME = re.compile(
    r"""(?:(?<![\w.-])(?P<name>[\w.-]++)|(?P<chinese>密码|口令|密钥|令牌))
    (?: (?:\\?["']\]?)?[ \t]{0,40}+(?P<sign>=>|:=|=(?!=)|:(?!:)|\uff1a)[ \t\xa0]{0,40}+
      | [ ]{1,80}+(?P<column>\.{3,100}+|[|│])[ ]{1,80}+  # in a table of settings
      | \\?["'],[ ]?(?=\\?["'])  # in a list of arguments
      | [ \t]++ )""",
    re.ASCII | re.VERBOSE,
)
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|apikey) ++(?!--)(?=\S)")
# A shell's word leaves its single quotes for a moment, as in 'it'\''s' and 'it'"'"'s'.
_REQUOTED = r"""'(?:\\.|"'++")++'"""
_ENCLOSED = re.compile(
    rf"""\\"((?:(?!\\").)*)|[bf]?"((?:\\.|[^"\\\n])*+)|[bf]?'((?:\\.|{_REQUOTED}|[^'\\\n])*+)
    |\[(\\?["'][^\]\n]*)""",
    re.VERBOSE,
)
_WORD, _QUERY_VALUE, _REST_OF_LINE = map(re.compile, (r"(?:\\ |\S)*", r"[^\s&#\"']*", r".*"))
_LIST_VALUE = re.compile(r"(?:(?!,[\w.-]{1,60}=)\S)*")  # as in a=1,token=X,b=2
_HEADER_VALUE = re.compile(r"[^\n\"']*")
_QUOTED_VALUE = re.compile(rf"(?:{_REQUOTED}|[^'\n])*+")
_LINE_START = re.compile(r"(?m)^[ \t|-]*\Z")
_NO_SECRET = re.compile(
    r"(?i:true|false|none|null|yes|no|)|\*+|\$\{?[A-Z_]+\}?|<[^<>]*>|\[[A-Z]+\]|\d{1,4}\.\d{1,3}"
    r"|[\u4e00-\u9fff][^!-~]*"  # a Chinese sentence goes on after its colon
)
_NO_PASSWORD = re.compile(r".{,5}|\d{6,7}|(?:/|~|\./).*")  # too short, a count, or a path
_EXPRESSION = re.compile(r"[A-Za-z_][\w.]*+[(\[][^\"']*")  # in a line of a traceback
_FILE = re.compile(r"(?:/|~|\./).*|[\w./-]*\.(?:pem|key|crt|json|ya?ml|txt|pth?|ckpt|bin)")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}+m")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# In each of these, the last group that matched is the secret.
_BY_PLACE = re.compile(
    r"""://[^\s/:]*+:([^\s/]+)@
    | ://[^\s/:@\[]++:(?!\d++/|[/$%{<])([^\s@]{1,200}+)@  # a password with a slash, but no port
    | ://[^\s/:@\[]++:(?![\d$%{<*])([^\s/@]++)\Z  # one that is cut off before its host
    | (?<![\w.:/@-])[\w.-]++:([^\s/@,]{1,200}+)@(?=[A-Za-z]|\d+\.\d+\.)
      (?!(?:sha256|k|top\d*|main|master|latest|v\d+)(?![\w.-]))  # a revision, or a metric's cut-off
    | (?:hooks\.slack(?:-gov)?\.com/[a-z]+|/bot/(?:v2/)?hook|/api/webhooks)/([\w/-]++)
    | api\.day\.app/(\w++)
    | (?<!\S)(?:-u|--user|--proxy-user|--credentials|--[\w-]{0,20}auth)
      [ =]["']?[^\s:/]*+:(?!\d+(?!\S)|/)([^\s"']++)
    | \b(?:sshpass|mongo(?:sh|dump)|(?:docker|podman)[ ]login)\b
      .{0,100}?[ ]-p[ ]?("[^"\n]*+|'(?:'\\.'|'"'"'|[^'\n])*+|\S++)
    | \bmysql(?:dump|admin)?\b.{0,100}?[ ]-p(\S++)
    | --api[-_]keys?[ ]\*\*\*[ ]([\w-]{16,}+(?:[ ][\w-]{16,}+)*+)(?!\S)  # vLLM takes several
    | \b(?:un)?zip[ ][^;|&\n]{0,100}?(?<=[ ])-P[ ]?(\S++)
    | \bsmbclient\b.{0,100}?[ ](?:-U[ ]?|--user[ =])[^\s%]{1,100}+%(\S++)
    | (?<!\S)--key[ =](?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])([A-Za-z\d]{8,}+)(?!\S)
    | \bredis-cli\b.{0,100}?[ ]-a[ ](\S++)
    | \b(?:(?:wandb|swanlab)[ ]login(?:[ ](?:--host[ =]\S{1,200}+|--[a-z]{1,12}+|-k)){0,3}+[ ]
        | ngrok[ ](?:config[ ]add-)?authtoken[ ])(\w[\w-]*+)
    | \b(?:wandb|swanlab)\.login\(["']([\w-]++)
    | \becho[ ]([^\s|]{1,200}+)[ ]?\|[ ]?sudo[ ]-k?S
    | \b[Bb]earer[ ]++(?![a-z]{1,15}(?![\w~+/=-]))([\w.~+/=-]++)""",
    re.ASCII | re.VERBOSE,
)
# Here it is a secret only if it looks random, which `sk-learn-baseline-v2` does not.
_BY_SHAPE = re.compile(
    r"""(?:(?<![\w-])|(?<=\\[nt]))
    (?: (?:sk|xai|nvapi|glpat|pypi|tskey|tvly|pplx|xapp|xox[a-z])-
      | (?:(?<!/)hf|gh[pousr]|github_pat|gsk|r8|npm|dckr_pat|wandb_v1|[sr]k_live|[sr]k_test)_
      | ms-(?=[0-9a-f]{8}-)|A[KS]IA(?=[A-Z0-9]{16})|AKID|LTAI|AIza|ya29\.
      | SEC(?=[0-9a-f]{64})|SCT(?=\d)|(?:bot)?\d{8,10}:AA
    )([\w-]{16,}+)
    | (?<![\w-])(eyJ[\w-]{8,}+\.[\w-]++(?:\.[\w-]*+)?)  # a JSON Web Token
    | ://([\w-]{16,}+)@
    | /(?:web)?hooks?/([\w-]{16,}+)(?!\.py)""",
    re.ASCII | re.VERBOSE,
)
# As in "Your API key is X". So loose a hint needs a long run of both letters and digits.
_IN_A_SENTENCE = re.compile(
    r"""\b(?i:key|token|password|secret)(?:[ ][a-z]{1,12}){0,3}:?[ ]["']?
    ((?=[\w-]{0,40}?(?:\d[a-zA-Z]|[a-zA-Z]\d)[a-zA-Z0-9]{14})[\w+/=-]++)""",
    re.ASCII | re.VERBOSE,
)
_KEY_BODY = re.compile(r"[A-Za-z0-9+/=]{40,}+|[A-Za-z0-9+/=]{1,39}+(?=(?:\\n|\s)-----END )")


class _Name(Enum):
    SECRET = auto()
    LIKELY = auto()  # its value is a secret if it could be a password
    SUSPECT = auto()  # its value is a secret if it looks random
    PLAIN = auto()


def mask(text: str) -> str:
    """The text with each secret replaced by MASK. It keeps its number of lines."""
    if "\x1b[" in text:
        # Colour codes part a name from its value. Only the lines with a secret lose them.
        plain = _COLOUR.sub("", text)
        versions = (each.split("\n") for each in (text, plain, _mask_plain(plain)))
        return "\n".join(
            line if masked == bare else masked for line, bare, masked in zip(*versions, strict=True)
        )
    return _mask_plain(text)


def _mask_plain(text: str) -> str:
    if "PRIVATE KEY-----" in text:  # the end of a log may lack the key's first line
        text = _KEY_BODY.sub(MASK, text)
    text = _BY_PLACE.sub(_without_last_group, _mask_named_values(text))
    text = _BY_SHAPE.sub(_without_random_group, text)
    return _IN_A_SENTENCE.sub(_without_last_group, text)


def mask_lines(lines: tuple[str, ...]) -> list[str]:
    """Masks the lines of one log together, because a private key spans many."""
    return mask("\n".join(lines)).split("\n") if lines else []


def mask_words(words: Iterable[str]) -> str:
    """A command's words as one line for a log. It cannot be run."""
    return mask(" ".join(map(_quoted_simply, words)))


def _quoted_simply(word: str) -> str:
    """Quotes a word or its value in one piece, so that `mask` finds where a secret ends."""
    name, value = re.findall(r"(?s)\A([\w.-]+=)?(.*)", word)[0]
    return word if shlex.quote(value) == value else name + json.dumps(value, ensure_ascii=False)


def mask_document(value: object) -> object:
    """A copy of a JSON document in which every text value is masked."""
    if isinstance(value, dict):
        return {key: mask_document(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(mask_document, value))
    return mask(value) if isinstance(value, str) else value


def _without_last_group(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _without_random_group(match: re.Match[str]) -> str:
    secret = match[match.lastindex or 0]
    return _without_last_group(match) if _looks_random(secret) or secret.isupper() else match[0]


def _looks_random(value: str) -> bool:
    if _FILE.fullmatch(value):
        return False
    runs = re.findall(r"[A-Za-z0-9]{12,}", value)
    is_mixed = (not run.isdigit() and not (run.isalpha() and run[1:].islower()) for run in runs)
    return any(is_mixed) or bool(_UUID.search(value)) or any(len(run) >= 24 for run in runs)


def _mask_named_values(text: str) -> str:
    pieces, copied, at, checked = [], 0, 0, 0
    while named := _NAME.search(text, at):
        at = named.end()
        kind = _kind_in_place(named)
        # Within a value that did not look random, no part looks random either.
        if kind is _Name.PLAIN or (kind is _Name.SUSPECT and at < checked):
            continue
        if kind is _Name.LIKELY and at + _LONGEST_PASSWORD < checked:  # keeps the time linear
            continue
        start, end = _value_span(named, kind)
        value, checked = text[start:end], end
        if _is_secret(value, named, kind):
            pieces += [text[copied:start], MASK]
            copied = at = end
    return "".join(pieces) + text[copied:]


def _is_secret(value: str, named: re.Match[str], kind: _Name) -> bool:
    if _NO_SECRET.fullmatch(value) or (value.startswith("--") and not named["sign"]):
        return False
    if kind is _Name.SUSPECT:
        return _looks_random(value)
    if kind is _Name.LIKELY and _NO_PASSWORD.fullmatch(value):
        return False
    return not (named[0].endswith(" = ") and len(value) < 100 and _EXPRESSION.fullmatch(value))


def _kind_in_place(named: re.Match[str]) -> _Name:
    name, sign = named["name"] or named["chinese"], named["sign"]
    if named["column"] and name.lower() == "token":
        return _Name.SUSPECT  # the heading of a vocabulary
    if not (sign or named["column"] or name.startswith("-")):
        # A word in a sentence, unless it is a variable's name, as in `setenv NAME VALUE`.
        before = named.string[max(named.start() - 2, 0) : named.start()]
        if "_" not in name or before.endswith("$") or _kind_of(name[-100:]) is not _Name.SECRET:
            return _Name.PLAIN
        return _Name.SECRET if before in ("('", '("') else _Name.SUSPECT  # a pair of name and value
    if name == "key" and _is_in_a_query(named):
        return _Name.SECRET
    # Logs say "unexpected token: x" and "ms/token: 12". A quoted name is JSON.
    if name.lower() == "token" and named[0][len(name) :].startswith(":") and not _opens_line(named):
        return _Name.SUSPECT
    return _kind_of(name[-100:])


@lru_cache(maxsize=1024)
def _kind_of(name: str) -> _Name:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^ -~]+", name)]
    joined, (before, last) = "".join(words), ["", "", *words][-2:]
    if joined.endswith(_SECRET_ENDINGS) or name in ("--pass", "--pwd", "pwd", "Pwd"):
        kind = _Name.SECRET
    elif joined.endswith("token") and before not in _OF_A_MODEL:
        is_sure = joined in ("token", "authtoken") or before in _OF_A_SERVICE or name.isupper()
        kind = _Name.SECRET if is_sure or name.endswith(".token") else _Name.LIKELY
    elif last in ("pass", "pwd", "pw") and before not in _OF_A_MODEL and name != "pass":
        kind = _Name.LIKELY
    elif last == "key" and before in _OF_DATA and not name.isupper():
        return _Name.PLAIN
    else:
        return _Name.SUSPECT if _SUSPECT_WORDS.intersection(words) else _Name.PLAIN
    return _Name.SUSPECT if words[0] in _SWITCHES else kind


def _is_in_a_query(named: re.Match[str]) -> bool:
    return named.string.endswith(("?", "&"), 0, named.start())


def _opens_line(named: re.Match[str]) -> bool:
    return bool(_LINE_START.search(named.string, max(named.start() - 40, 0), named.start()))


def _value_span(named: re.Match[str], kind: _Name) -> tuple[int, int]:
    text, at = named.string, named.end()
    if _is_in_a_query(named):
        pattern = _QUERY_VALUE
    elif enclosed := _ENCLOSED.match(text, at):
        return enclosed.span(enclosed.lastindex or 0)
    elif named["sign"] == ":" and kind is _Name.SECRET and _opens_line(named):
        pattern = _REST_OF_LINE  # YAML needs no quotes around spaces
    elif text.endswith(" '", 0, named.start()) and named["sign"] == "=" and named[0].islower():
        pattern = (
            _QUOTED_VALUE  # a shell's word, as in '--password=a b'. A variable begins a script
        )
    elif text.endswith(",", 0, named.start()) and named["sign"] == "=":
        pattern = _LIST_VALUE
    else:
        pattern = _HEADER_VALUE if (named["name"] or "").lower().endswith("cookie") else _WORD
    start = scheme.end() if (scheme := _SCHEME.match(text, at)) else at
    value = pattern.match(text, start)
    assert value
    return start, start + len(value[0].rstrip(",;)}\"'\\"))
