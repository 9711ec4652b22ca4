module github.com/linkharbor/linkharbor/contrib/redisbudget

go 1.25.0

require (
	github.com/redis/go-redis/v9 v9.22.0
	github.com/linkharbor/linkharbor v0.0.0-20261227140139-720dab5df8a2
	github.com/stretchr/testify v1.11.1
	golang.org/x/sync v0.22.0
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/hashicorp/go-cleanhttp v0.5.2 // indirect
	github.com/hashicorp/go-retryablehttp v0.7.8 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	go.uber.org/atomic v1.11.0 // indirect
	golang.org/x/sys v0.30.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)

replace github.com/linkharbor/linkharbor => ../..
