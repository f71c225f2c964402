"""A throwaway certificate authority, for TLS servers and C2PA signers."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


def issue():
    """PEM for a new root, for a certificate that it signed, and for that certificate's key."""
    root_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.EMAIL_PROTECTION]
    root = _start("Test Root", root_key, root_key)
    leaf = (
        _start("Test Signer", key, root_key)
        .add_extension(x509.ExtendedKeyUsage(purposes), False)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    )
    pem = serialization.Encoding.PEM
    signed = [each.sign(root_key, hashes.SHA256()).public_bytes(pem) for each in (root, leaf)]
    return *signed, key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _start(name, key, root_key):
    is_root, now = key is root_key, datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(name))
        .issuer_name(_name("Test Root"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(is_root, None), True)
        .add_extension(x509.KeyUsage(True, False, False, False, False, is_root, is_root, False, False), True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()), False)
    )


def _name(name):
    return x509.Name(
        [x509.NameAttribute(field, name) for field in (NameOID.ORGANIZATION_NAME, NameOID.COMMON_NAME)]
    )
