import "reflect-metadata";
import { KeyObject, randomUUID, webcrypto } from "node:crypto";
import { X509CertificateGenerator } from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A key and its self-signed certificate. Peers pin the certificate, so neither its name nor its dates mean anything. */
export async function mintCertificate(): Promise<{ privateKey: string; certificate: string }> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await X509CertificateGenerator.createSelfSigned({
    // OpenSSL finds a trusted certificate by subject, so no two may share one.
    name: `CN=${randomUUID()}`,
    notBefore: new Date("2000-01-01Z"),
    notAfter: new Date("2999-01-01Z"),
    signingAlgorithm: ALGORITHM,
    keys,
  });
  return {
    privateKey: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString(),
    certificate: certificate.toString("pem"),
  };
}
