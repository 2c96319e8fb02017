import socket
import ssl

from agent.automations.outcomes import Outcome

_CAUSES: dict[type[Exception], str] = {
    TimeoutError: "did not answer in time",
    ConnectionRefusedError: "refused the connection",
    ConnectionError: "closed the connection",
    socket.gaierror: "has a name that cannot be found",
    ssl.SSLCertVerificationError: "has a certificate that is not trusted",
    ssl.SSLError: "could not agree on TLS",
}


def unreachable(who: str, error: Exception) -> Outcome:
    """By the error's class alone, since its text may quote an address or what was sent."""
    # smtplib raises an error of its own in place of the socket's.
    causes = (text for each in (error, error.__context__) for kind, text in _CAUSES.items() if isinstance(each, kind))
    return Outcome(kind="retry", text=f"{who} {next(causes, f'could not be reached ({type(error).__name__})')}.")
