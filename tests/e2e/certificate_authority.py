"""Certificates for servers and clients on loopback, generated with openssl."""

import subprocess

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]


class CertificateAuthority:
    """A self-signed certificate authority. `ca` is the path of its certificate."""

    def __init__(self, directory, name="authority"):
        self.directory = directory
        self.ca, self.key = self._create_certificate(name, 30, "-addext", "keyUsage=keyCertSign")

    def issue_certificate(self, name, days=30):
        """Returns the paths of a new certificate and its key. Overwrites files named `name`."""
        signing_flags = ["-CA", self.ca, "-CAkey", self.key, "-addext", "basicConstraints=CA:FALSE"]
        host_flags = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        return self._create_certificate(name, days, *signing_flags, *host_flags)

    def _create_certificate(self, name, days, *arguments):
        cert, key = self.directory / f"{name}.crt", self.directory / f"{name}.key"
        command = ["openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-days", str(days)]
        output_flags = ["-out", cert, "-keyout", key]
        subprocess.run([*command, *output_flags, *arguments], check=True, capture_output=True)
        return cert, key
