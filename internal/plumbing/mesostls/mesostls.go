// Package mesostls says what to do about a failed TLS handshake with Mesos, for
// the scheduler and the power agent alike.
package mesostls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// Explain adds the remedy to an error of TLS, and returns any other as it is. The
// settings that it names start with prefix, such as "mesos.".
func Explain(err error, prefix string) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; set %sca_file to the certificate that signs it", err, prefix)
	case errors.As(err, new(x509.HostnameError)):
		return fmt.Errorf("%w; reach it by a name in its certificate, or add this one there", err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("%w; it serves plain HTTP, so unset %[2]stls and %[2]sca_file", err, prefix)
	// crypto/tls has no type for an alert that it receives.
	case strings.Contains(err.Error(), "remote error: tls: handshake failure"):
		return fmt.Errorf("%w; Mesos's default ciphers are too old: start it with LIBPROCESS_SSL_ENABLE_TLS_V1_3=true, "+
			"or add ECDHE-RSA-AES128-GCM-SHA256 to LIBPROCESS_SSL_CIPHERS, and without LIBPROCESS_SSL_REQUIRE_CLIENT_CERT", err)
	case strings.Contains(err.Error(), "remote error: tls: certificate required"):
		return fmt.Errorf("%w; Rheostat has no client certificate, so start Mesos without LIBPROCESS_SSL_REQUIRE_CLIENT_CERT", err)
	}
	return err
}
