package mesostest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// fact is one thing that a stream said: an offer, an update, its end.
type fact struct {
	// digest is all that must agree with the recording.
	digest string
	// names are the ids that it brings in, which cannot agree.
	names []string
	// host is set for an offer.
	host string
}

func facts(e *api.Event) []fact {
	var list []fact
	add := func(digest string, names ...string) {
		list = append(list, fact{digest: e.Type.String() + " " + digest, names: names})
	}
	switch e.Type {
	case api.Event_HEARTBEAT:
	case api.Event_SUBSCRIBED:
		add(fmt.Sprint(e.Subscribed.GetHeartbeatIntervalSeconds(), len(e.Subscribed.MasterInfo.Capabilities)), e.Subscribed.FrameworkID.Value)
	case api.Event_OFFERS:
		for _, o := range e.Offers.Offers {
			brief := mesos.Offer{Hostname: o.Hostname, Attributes: o.Attributes, Unavailability: o.Unavailability, AllocationInfo: o.AllocationInfo}
			add(string(encode(jsonType, &brief))+resourceDigest(o.Resources), o.ID.Value, o.AgentID.Value)
			list[len(list)-1].host = o.Hostname
		}
	case api.Event_INVERSE_OFFERS:
		for _, o := range e.InverseOffers.InverseOffers {
			add(o.AgentID.Value+o.Unavailability.String(), o.OfferID.Value)
		}
	case api.Event_UPDATE:
		s := e.Update.Status
		add(fmt.Sprintln(s.TaskID.Value, s.State, s.Source, s.Reason, s.AgentID.GetValue(), s.UUID != nil), base64.StdEncoding.EncodeToString(s.UUID))
	case api.Event_UPDATE_OPERATION_STATUS:
		s := e.UpdateOperationStatus.Status
		add(fmt.Sprintln(s.OperationID.Value, s.State, s.AgentID.GetValue(), s.UUID != nil), base64.StdEncoding.EncodeToString(s.UUID.GetValue()))
	case api.Event_ERROR:
		add(gist(e.Error.Message))
	default:
		add(string(encode(jsonType, e)))
	}
	return list
}

// gist is the start of a message, which says what kind of mistake was made.
func gist(message string) string {
	start, _, _ := strings.Cut(message, ":")
	return start[:min(len(start), 60)]
}

// resourceDigest leaves out disk and ports, which the test master only mimics.
func resourceDigest(resources []mesos.Resource) string {
	var parts []string
	for _, r := range resources {
		if r.Name != "disk" && r.Name != "ports" {
			parts = append(parts, string(encode(jsonType, &r)))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func answerDigest(status int, header http.Header) string {
	return fmt.Sprintln(status, header.Get("Allow"), header.Get("WWW-Authenticate"), header.Get(streamHeader) != "")
}

func stateDigest(r *master.Response) string {
	if state := r.GetState; state != nil {
		r.GetAgents, r.GetTasks, r.GetFrameworks = state.GetAgents, state.GetTasks, state.GetFrameworks
	}
	parts := []string{r.Type.String() + r.GetVersion.GetVersionInfo().Version}
	for _, a := range r.GetAgents.GetAgents() {
		parts = append(parts, fmt.Sprintln(a.AgentInfo.Hostname, a.Active, a.GetDeactivated(),
			resourceDigest(a.AgentInfo.Resources), "total", resourceDigest(a.TotalResources), "allocated", resourceDigest(a.AllocatedResources)))
		for _, p := range a.ResourceProviders {
			parts = append(parts, fmt.Sprintln(a.AgentInfo.Hostname, p.ResourceProviderInfo.ID.GetValue(), resourceDigest(p.TotalResources)))
		}
	}
	for _, a := range r.GetAgents.GetRecoveredAgents() {
		parts = append(parts, "recovered "+a.Hostname)
	}
	for _, t := range slices.Concat(r.GetTasks.GetTasks(), r.GetTasks.GetUnreachableTasks(), r.GetTasks.GetCompletedTasks()) {
		parts = append(parts, fmt.Sprintln(t.TaskID.Value, t.State, resourceDigest(t.Resources)))
	}
	for _, f := range r.GetFrameworks.GetFrameworks() {
		parts = append(parts, fmt.Sprintln(f.FrameworkInfo.ID.Value, f.FrameworkInfo.Name, f.Active, f.Connected))
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}
