"""Reads labelled values, as in "IP: 10.0.0.5, port: 2222, user: me, password: ..."."""

import re
from typing import NamedTuple

ADDRESS = re.compile(r"@[\w-]+\.[\w-]+\.\w|\d+\.\d+\.\d+\.\d")  # hardly a part of a password
_IS = r"\s?[:=\uff1a] *"
_VALUE = r"([^\s,;()\uff0c\uff1b\uff08\uff09\u3002]+)"
_HOST = re.compile(
    rf"(?i)(?:(?:(?<![a-z@.-])(?:ip|host ?name|host|(?:ip )?address|server) ?)(?:地址)?{_IS}"
    rf"|(?:(?<![a-z@.-])ip ?(?:地址)?|地址|主机名?|服务器|域名)(?:{_IS}| +(?=\d+\.\d))){_VALUE}"
)
# After any other word, as in "TensorBoard port: 6006", the value belongs to something else.
_OURS = r"(?im)(?:^|(?<=[^\w\s@.-])|^\d*[-.]) *(?:(?:ssh|login|登[录陆]|连接|远程|[公外]网) ?)?"
_PORT = re.compile(rf"{_OURS}(?:port|端口号?)(?:{_IS}| *(?=\d)){_VALUE}")
_USER_LABEL = "用户名?|[账帐][号户]"
_USER = re.compile(
    rf"{_OURS}(?:(?:user ?name|user|login){_IS}|(?:{_USER_LABEL})(?:{_IS}| +))"
    rf"(?![:=\uff1a]){_VALUE}"
)
_BOTH = re.compile(rf"({_USER_LABEL})/?密码{_IS}([\w.-]+) ?/.*")
_PASSWORD = re.compile(
    r"(?i)[\s,;(\uff0c\uff1b\uff08]{0,4}(?:(?:登录)?(?:密码|口令)(?=[ -~\uff1a是为]|$)|"
    rf"(?<![\w=,-])(?:password|passwd|pwd){_IS})"
    rf".*?(?=[\s,;\uff0c\uff1b](?:ip|port|user|端口号?|{_USER_LABEL})\s?[:\uff1a]|$)"
)


class Labelled(NamedTuple):
    host: str
    options: dict[str, str]  # the values for -p and -l
    rest: str  # the text without these values and their labels


def without_password(line: str) -> str:
    return _PASSWORD.sub("", _BOTH.sub(r"\1: \2", line))


def read(text: str) -> Labelled:
    """Of several hosts, it takes the first that is an address: another may only describe it."""
    hosts = sorted(_HOST.finditer(text), key=lambda each: "." not in each[1])
    text = text.replace(hosts[0][0], ";") if hosts else text
    options: dict[str, str] = {}
    for flag, pattern in (("-p", _PORT), ("-l", _USER), ("-p", _PORT)):  # in either order
        if flag not in options and (match := pattern.search(text)):
            options[flag], text = match[1], text.replace(match[0], ";")
    if options.get("-l", "").count("/") == 1:  # user/password; a gateway's user has more parts
        options["-l"], text = options["-l"].split("/")
    return Labelled(hosts[0][1] if hosts else "", options, text)
