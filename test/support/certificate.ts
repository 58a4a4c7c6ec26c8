import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { SubjectAlternativeNameExtension, X509CertificateGenerator } from "@peculiar/x509";

/** A self-signed certificate for a host name or an address, with its key. */
export async function certificateFor(name) {
  const signingAlgorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, true, ["sign", "verify"]);
  const dates = { notBefore: new Date("2000-01-01Z"), notAfter: new Date("2999-01-01Z") };
  const cert = await X509CertificateGenerator.createSelfSigned({
    name: `CN=${name}`,
    ...dates,
    signingAlgorithm,
    keys,
    extensions: [new SubjectAlternativeNameExtension([{ type: isIP(name) ? "ip" : "dns", value: name }])],
  });
  return { cert: cert.toString("pem"), key: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }) };
}
