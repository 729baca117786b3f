package proxy

import "github.com/twmb/franz-go/pkg/kmsg"

// Alter lets change edit each request on its way, until stop is called. It returns whether it did,
// and must leave the request's length as it is.
func (p *Proxy) Alter(change func(kmsg.Request) bool) (stop func()) {
	return p.install(&hook{onRequest: func(_ *link, r request) bool {
		if decoded, err := r.decode(); err == nil && change(decoded) {
			copy(r.body().Src, decoded.AppendTo(nil))
		}
		return true
	}})
}

// AlterReplies is Alter for what the brokers answer.
func (p *Proxy) AlterReplies(change func(kmsg.Response) bool) (stop func()) {
	return p.install(&hook{onReply: func(_ *link, r request) bool {
		decoded, body := r.emptyReply(), r.replyBody(r.reply)
		if decoded.ReadFrom(body) == nil && change(decoded) {
			copy(body, decoded.AppendTo(nil))
		}
		return true
	}})
}
