"""Writes a certificate for 127.0.0.1 with its key, and the authority that signed it."""

import trustme

authority = trustme.CA()
issued = authority.issue_cert("127.0.0.1")
authority.cert_pem.write_to_path("ca.pem")
issued.cert_chain_pems[0].write_to_path("cert.pem")
issued.private_key_pem.write_to_path("key.pem")
