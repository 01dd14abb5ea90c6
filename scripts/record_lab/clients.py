"""The services that take a password, and the command with which a person's program logs in."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from record_lab import servers
from record_lab.lab import Host, Lab

CURL = "curl -sSfk -o /dev/null"


class Service(NamedTuple):
    start: Callable[[Lab], Host]
    command: str
    status_if_refused: int

    def login(self, lab: Lab, server: object, user: str = "", wrong: str = "") -> tuple[str, int]:
        """A command, and the exit status that it must have."""
        password, file = wrong or lab.password, lab.file(300, 20000)
        command = self.command.format(at=server, user=user or lab.user, pw=password, file=file)
        return command, self.status_if_refused if wrong else 0


_SMB = "smbclient //{at}/files -U {user}%{pw} -c 'put {file}; ls'"
_KINIT = "echo {pw} | kinit {user}; kvno files"
_FORM = "curl -sSik -d 'user={user}&password={pw}' %s://{at}/login | grep -c '^HTTP/1.1 302'"
_BIND = f"-D cn={{user}},{servers.LDAP_SUFFIX} -w {{pw}} -b {servers.LDAP_SUFFIX}"
SERVICES = {
    "ssh": Service(servers.ssh, "sshpass -p {pw} ssh -o PubkeyAuthentication=no {user}@{at} id", 5),
    "smb1": Service(servers.samba, f"{_SMB} -m NT1", 1),
    "smb2": Service(servers.samba, _SMB, 1),
    "ftp": Service(servers.ftp, CURL + " -u {user}:{pw} -T {file} ftp://{at}/", 67),
    "imap": Service(servers.mail, CURL + " -u {user}:{pw} imap://{at}/ -X 'EXAMINE INBOX'", 67),
    "pop3": Service(servers.mail, CURL + " -u {user}:{pw} pop3://{at}/", 67),
    "smtp": Service(
        servers.mail,
        "base64 {file} | " + CURL + " -u {user}:{pw} smtp://{at}:587/pc -T - --crlf"
        " --mail-from {user}@lab.example --mail-rcpt all@lab.example",
        67,
    ),
    "ldap": Service(servers.ldap, f"ldapsearch -x -H ldap://{{at}} {_BIND} sn={{user}}", 49),
    "kerberos": Service(servers.kerberos, _KINIT, 1),
    "kerberos_tcp": Service(partial(servers.kerberos, over_tcp=True), _KINIT, 1),
    "postgres": Service(
        servers.postgres, "psql postgresql://{user}:{pw}@{at}/postgres -c 'select 1'", 2
    ),
    "basic_auth": Service(servers.web, CURL + " --anyauth -u {user}:{pw} {at}/private/{file}", 22),
    "web_form": Service(servers.web, _FORM % "http", 1),
}
