// The tables of the Postgres store. Their names have the version of their format.

/**
 * An append is one statement, so it takes one round trip, and a client that hangs holds no lock.
 * The logs are taken in order, so that two appends cannot wait for each other.
 */
export const SCHEMA = `
  select pg_advisory_xact_lock(hashtext('gitagent_v1'));

  create table if not exists gitagent_v1_logs (
    owner text collate "C",
    log text collate "C",
    length integer not null,
    bytes bigint not null,
    updated_at timestamptz not null,
    primary key (owner, log)
  );

  create table if not exists gitagent_v1_records (
    owner text collate "C",
    log text collate "C",
    place integer,
    record text not null,
    primary key (owner, log, place),
    foreign key (owner, log) references gitagent_v1_logs on delete cascade
  );

  create or replace function gitagent_v1_append(who text, appends jsonb) returns boolean as $$
  declare
    item record;
    size bigint;
  begin
    for item in
      select * from jsonb_to_recordset(appends) as it(log text, "at" integer, records text[]) order by log
    loop
      select sum(octet_length(it)) into size from unnest(item.records) as it;
      if size is null and item.at = 0 then
        perform where not exists (select from gitagent_v1_logs where owner = who and log = item.log);
      elsif size is null then
        perform from gitagent_v1_logs where owner = who and log = item.log and length = item.at for share;
      elsif item.at = 0 then
        insert into gitagent_v1_logs values (who, item.log, cardinality(item.records), size, now())
          on conflict do nothing;
      else
        update gitagent_v1_logs
          set length = length + cardinality(item.records), bytes = bytes + size, updated_at = now()
          where owner = who and log = item.log and length = item.at;
      end if;
      if not found then
        raise sqlstate 'GA001';
      end if;
      insert into gitagent_v1_records
        select who, item.log, item.at + number - 1, it
        from unnest(item.records) with ordinality as numbered(it, number);
    end loop;
    return true;
  exception when sqlstate 'GA001' then
    return false;
  end
  $$ language plpgsql;
`;
