"""Where a command and all its children try to connect, by strace."""

import ipaddress
import re

_ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"')


def strace(trace):
    """The words to put before the command."""
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    return ["strace", "-f", "--seccomp-bpf", "-qq", "-o", trace, "-s", "0", "-e", "signal=none", "-e", calls]


def attempts_in(trace):
    """Each attempt's IP address and port."""
    found = _ADDRESS.findall(trace.read_text())
    return [(ipaddress.ip_address(host.removeprefix("::ffff:")), int(port)) for port, host in found]
